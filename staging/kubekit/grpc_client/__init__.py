"""A small gRPC client for the two servers that are called all the time: etcd and the container runtime."""
