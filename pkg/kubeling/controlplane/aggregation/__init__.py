"""API aggregation: an APIService hands a group version to another server, which is told who the caller is."""
