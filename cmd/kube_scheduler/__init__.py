"""The kube-scheduler program."""
