"""All the service ports of a node, with each address given to only one of them.

Nothing stops two Services from listing the same external address, or another's cluster IP.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from kubeling.proxy.model import Frontend, ServicePort, Via

# By name: what a service port is now, or None if it has gone.
Changes = Mapping[str, ServicePort | None]


class PortTable:
    def __init__(self) -> None:
        self.ports: dict[str, ServicePort] = {}
        self._by_service: dict[str, list[ServicePort]] = {}
        self._wanted: dict[str, ServicePort] = {}
        self._claims: defaultdict[tuple[str, str, int], set[tuple[Via, str]]] = defaultdict(set)
        self._touched: set[str] = set()

    def set_service(self, key: str, ports: Iterable[ServicePort]) -> None:
        for port in self._by_service.pop(key, ()):
            self._wanted.pop(port.name, None)
            self._claim(port, wanted=False)
        for port in ports:
            self._by_service.setdefault(key, []).append(port)
            self._wanted[port.name] = port
            self._claim(port, wanted=True)

    def take_changes(self) -> Changes:
        """Brings `ports` up to date, and returns what that changed."""
        changes: dict[str, ServicePort | None] = {}
        for name in sorted(self._touched):
            port = self._wanted.get(name)
            if port:
                won = tuple(frontend for frontend in port.frontends if self._wins(port, frontend))
                port = port if won == port.frontends else replace(port, frontends=won)
            if port != self.ports.get(name):
                changes[name] = port
                if port:
                    self.ports[name] = port
                else:
                    del self.ports[name]
        self._touched.clear()
        return changes

    def _claim(self, port: ServicePort, wanted: bool) -> None:
        self._touched.add(port.name)
        for via, address, number in port.frontends:
            key = port.protocol, address, number
            claims = self._claims[key]
            (claims.add if wanted else claims.discard)((via, port.name))
            if claims:  # the winner may have changed, from or to one of these two
                self._touched.update(name for _, name in sorted(claims)[:2])
            else:
                del self._claims[key]

    def _wins(self, port: ServicePort, frontend: Frontend) -> bool:
        return min(self._claims[port.protocol, frontend.address, frontend.port]) == (frontend.via, port.name)
