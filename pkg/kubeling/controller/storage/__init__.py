"""Controllers that find, make, protect and reclaim persistent volumes."""
