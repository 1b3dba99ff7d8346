"""Hollow nodes: the real kubelet on a runtime that only keeps records, many to a process."""
