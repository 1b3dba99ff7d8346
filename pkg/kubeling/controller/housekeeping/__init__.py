"""Controllers that tidy up, and that give each namespace what it needs."""
