"""The kube-network-policy program."""
