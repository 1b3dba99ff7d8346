"""The kube-proxy program."""
