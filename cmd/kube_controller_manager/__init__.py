"""The kube-controller-manager program."""
