"""The kubeling command, which runs a lab."""
