"""Seeing inside a cluster: why, history, the live map and exercises. They are clients, with the caller's rights."""
