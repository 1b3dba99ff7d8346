"""Keys and X.509 certificates."""
