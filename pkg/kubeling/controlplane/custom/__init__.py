"""Custom resources: a CustomResourceDefinition becomes one `Kind` a version, and takes the generic path."""
