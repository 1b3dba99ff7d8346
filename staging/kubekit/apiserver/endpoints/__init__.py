"""The API over HTTP: bodies, verbs, watches, discovery and OpenAPI."""
