"""Exercises that check themselves. Each is a folder in `library/`."""
