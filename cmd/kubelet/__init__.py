"""The kubelet program."""
