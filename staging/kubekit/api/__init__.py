"""The shape of the Kubernetes API: generated types, resource constants and the schema table."""
