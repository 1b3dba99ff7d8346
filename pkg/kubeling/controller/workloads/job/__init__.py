"""Jobs: pods that run to completion, each counted exactly once."""
