"""The e2e harness."""
