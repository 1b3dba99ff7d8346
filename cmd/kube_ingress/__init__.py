"""The kube-ingress program."""
