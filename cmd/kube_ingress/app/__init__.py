"""Its flags (options.py) and its wiring (server.py)."""
