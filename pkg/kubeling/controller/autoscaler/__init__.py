"""The horizontal pod autoscaler: as many replicas as keep CPU or memory use near a target."""
