"""What turns the generic API server into Kubernetes: the kinds' rules, admission and authorization."""
