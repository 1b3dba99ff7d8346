"""The kube-dns program."""
