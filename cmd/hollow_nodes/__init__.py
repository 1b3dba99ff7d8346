"""hollow-nodes, which simulates nodes."""
