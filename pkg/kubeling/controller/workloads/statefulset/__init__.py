"""StatefulSets: numbered pods that keep their names and their volumes."""
