"""The cluster's name service, put together: informers, the zone that reads them, and the resolver."""

import contextlib
from collections.abc import AsyncIterator

from kubekit.api.resources import ENDPOINT_SLICES, SERVICES
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import Informers
from kubekit.client.rest import Client
from kubeling.dns.resolver import Resolver
from kubeling.dns.zone import Zone


@contextlib.asynccontextmanager
async def running_resolver(
    client: Client, domain: str, ttl: int, upstreams: list[tuple[str, int]]
) -> AsyncIterator[Resolver]:
    """Yields once the Services are known. Before that a wrong "no such name" would be believed."""
    informers = Informers(client)
    zone = Zone(domain, informers.of(SERVICES), informers.of(ENDPOINT_SLICES))
    async with background(informers.run()):
        await informers.wait_until_synced()
        yield Resolver(zone, ttl, upstreams)
