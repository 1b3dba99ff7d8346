"""kube-ingress: Ingresses and the Gateway API, carried by HAProxy. Start at `controller.py`."""
