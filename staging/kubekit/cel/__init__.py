"""The Common Expression Language with Kubernetes' functions, on cel-expr-python, which is loaded on first use."""
