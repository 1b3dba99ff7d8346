"""The kubelet's own HTTP API."""
