"""Seeing inside a cluster: why, history and the live map. They are clients, with the caller's rights."""
