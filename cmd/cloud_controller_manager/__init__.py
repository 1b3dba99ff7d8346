"""The cloud-controller-manager program."""
