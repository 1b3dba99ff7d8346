"""Our own tests of the behaviours that Kubernetes' conformance list names. hack/conformance runs them on both clusters.

They work on any cluster with two schedulable nodes that have the image `localhost/busybox:lab`. A few also need
/usr/bin/python3 on the nodes.

    pytest hack/conformance_tests --kubeling-kubeconfig FILE

Those marked `alone` taint or fill the nodes, and must not run beside others.
"""
