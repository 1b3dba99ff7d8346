"""A pod's volumes, as folders on the node."""
