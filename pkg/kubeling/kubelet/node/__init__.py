"""The Node object, and the state of the machine behind it."""
