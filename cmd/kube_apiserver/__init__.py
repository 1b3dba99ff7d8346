"""The kube-apiserver program."""
