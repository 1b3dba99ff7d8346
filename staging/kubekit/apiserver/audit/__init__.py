"""The audit log: who did what, and how it ended."""
