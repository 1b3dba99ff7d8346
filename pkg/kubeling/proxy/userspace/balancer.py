"""Choosing an endpoint: in strict turns, except for a client that has an affinity."""

from collections import OrderedDict
from collections.abc import Iterator

from kubekit.apimachinery import clock
from kubeling.proxy.model import Endpoint, ServicePort

_MAX_CLIENTS = 65535


class RoundRobin:
    def __init__(self, port: ServicePort) -> None:
        self.port = port
        self._turn = 0
        # By client address: its endpoint and when it last came, the longest silent first.
        self._affinities: OrderedDict[str, tuple[Endpoint, float]] = OrderedDict()

    def choices(self, client: str) -> Iterator[Endpoint]:
        """Each endpoint at most once. Take the next only if the last one failed."""
        tried: set[Endpoint] = set()
        endpoint = self._remembered(client) or self._next(tried)
        while endpoint:
            self._remember(client, endpoint)
            yield endpoint
            tried.add(endpoint)
            endpoint = self._next(tried)

    def _next(self, tried: set[Endpoint]) -> Endpoint | None:
        endpoints = self.port.endpoints
        for _ in endpoints:
            endpoint = endpoints[self._turn % len(endpoints)]
            self._turn = self._turn % len(endpoints) + 1
            if endpoint not in tried:
                return endpoint
        return None

    def _remembered(self, client: str) -> Endpoint | None:
        expired = clock.monotonic() - self.port.affinity_seconds
        while self._affinities and next(iter(self._affinities.values()))[1] <= expired:
            self._affinities.popitem(last=False)
        endpoint, _ = self._affinities.get(client, (None, 0))
        return endpoint if endpoint in self.port.endpoints else None

    def _remember(self, client: str, endpoint: Endpoint) -> None:
        if self.port.affinity_seconds:
            self._affinities[client] = endpoint, clock.monotonic()
            self._affinities.move_to_end(client)
            if len(self._affinities) > _MAX_CLIENTS:
                self._affinities.popitem(last=False)
