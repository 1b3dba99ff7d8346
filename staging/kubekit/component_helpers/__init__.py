"""Rules on which several components must agree."""
