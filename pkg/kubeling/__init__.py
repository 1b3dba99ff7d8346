"""Kubernetes in Python. Only what docs/compatibility.md lists as public may be imported by other projects."""
