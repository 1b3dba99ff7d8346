"""Who set which field of an object (`metadata.managedFields`), and server-side apply, which builds on it."""
