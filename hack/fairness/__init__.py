"""hack/bench-fairness: the costly requests, and the client that they must not hold up."""
