"""gRPC, on grpclib: to etcd, the container runtime, device plugins and probed containers."""
