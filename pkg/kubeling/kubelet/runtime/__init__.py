"""The container runtime, through CRI."""
