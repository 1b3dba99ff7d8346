"""Garbage collection: an object whose owners are all gone goes too."""
