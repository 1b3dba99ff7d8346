"""How a test tells the API server to call its own process in place of a Service's pods.

It writes a ConfigMap of this name, with the keys `url` and `caBundle`. Only an API server with
`--enable-fault-injection` reads it. An EndpointSlice would not do, since it may not name the loopback.
"""

REDIRECTS_NAMESPACE = "kube-system"


def redirect_name(namespace: str, service: str) -> str:
    return f"service-redirect.{namespace}.{service}"
