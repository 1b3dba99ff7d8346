"""Making Services reachable on a node."""
