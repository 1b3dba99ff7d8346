"""The controllers of cloud-controller-manager, and the providers that they work through."""
