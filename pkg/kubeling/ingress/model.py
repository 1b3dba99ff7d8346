"""What the proxy is to do, in terms that Ingresses and Gateways share, and that name no particular proxy.

A request arrives at a `Listener`, takes the first `Route` that matches it, and goes to one of its `Backend`s.
"""

from dataclasses import dataclass
from typing import NamedTuple

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Match:
    """All of it must hold. What is empty always does."""

    # It may begin with `*.`, which stands for one label in an Ingress, and for any number in a Gateway.
    host: str = ""
    one_label_only: bool = False
    # Unless it is exact, it is a prefix of whole elements, with no slash at its end.
    path: str = ""
    is_exact: bool = False
    method: str = ""
    headers: Pairs = ()
    query: Pairs = ()


class ServicePortName(NamedTuple):
    service: str  # NAMESPACE/NAME
    port: str  # empty for a Service's only port


@dataclass(frozen=True)
class HeaderChange:
    of_response: bool
    set: Pairs = ()
    add: Pairs = ()
    remove: tuple[str, ...] = ()


@dataclass(frozen=True)
class PathChange:
    new: str
    # The prefix that `new` replaces. With none, it replaces the whole path.
    prefix: str | None = None


@dataclass(frozen=True)
class Redirect:
    status: int
    scheme: str
    host: str  # empty keeps the request's
    port: int


Step = HeaderChange | PathChange | Redirect


@dataclass(frozen=True)
class Backend:
    """The steps, and then the endpoints of a Service's port. With no Service, the proxy answers with `status`."""

    target: ServicePortName | None = None
    status: int = 500
    steps: tuple[Step, ...] = ()
    speaks_http2: bool = False
    timeout_ms: int | None = None


@dataclass(frozen=True)
class Route:
    match: Match
    # Each with its weight, which is above 0.
    backends: tuple[tuple[Backend, int], ...]


def route_to(match: Match, backend: Backend) -> Route:
    return Route(match, ((backend, 1),))


class Certificate(NamedTuple):
    host: str  # for which it is shown. Empty is for all others.
    pem: bytes  # the chain and the key


@dataclass(frozen=True)
class Listener:
    """A request that no route matches gets 404."""

    port: int  # as clients know it
    routes: tuple[Route, ...]
    is_tls: bool = False
    certificates: tuple[Certificate, ...] = ()


class Endpoint(NamedTuple):
    address: str
    port: int
