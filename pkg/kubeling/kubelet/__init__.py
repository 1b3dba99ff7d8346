"""Running a node's pods: sources, one sync loop, a worker for each pod, and the container runtime."""
