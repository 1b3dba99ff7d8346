"""Controllers that publish which pods stand behind a Service."""
