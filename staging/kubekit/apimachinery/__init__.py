"""Values and algorithms that every program needs, free of network I/O."""
