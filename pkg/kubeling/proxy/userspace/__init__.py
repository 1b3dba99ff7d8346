"""The userspace mode: kube-proxy itself carries the traffic."""
