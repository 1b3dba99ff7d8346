"""HAProxy: its configuration, and its process."""
