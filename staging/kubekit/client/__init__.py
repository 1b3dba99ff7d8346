"""Talking to the API server: REST, informers, work queues, events and leader election."""
