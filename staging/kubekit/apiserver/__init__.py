"""A generic API server. What makes it Kubernetes is in kubeling.controlplane."""
