"""Where pods come from: the API server, files and a URL."""
