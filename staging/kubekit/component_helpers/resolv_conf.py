"""A resolver's settings, as /etc/resolv.conf has them."""

from dataclasses import dataclass, field

# What the C library reads at most.
MAX_SERVERS = 3
MAX_SEARCHES = 32
MAX_SEARCH_CHARACTERS = 2048


@dataclass
class Resolver:
    servers: list[str] = field(default_factory=list)
    searches: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)

    def trim(self, spare_searches: int = 0) -> list[str]:
        """Drops what a resolver would not read, and says what."""
        complaints = []
        if len(self.servers) > MAX_SERVERS:
            del self.servers[MAX_SERVERS:]
            complaints.append(
                f"Nameserver limits were exceeded; the ones in use are: {' '.join(self.servers)}"
            )
        count = len(self.searches)
        del self.searches[MAX_SEARCHES - spare_searches :]
        while len(" ".join(self.searches)) > MAX_SEARCH_CHARACTERS:
            self.searches.pop()
        if len(self.searches) < count:
            complaints.append(
                f"Search Line limits were exceeded; only the first {len(self.searches)} domains are used"
            )
        return complaints


def parse_resolv_conf(text: str) -> Resolver:
    resolver = Resolver()
    for line in text.splitlines():
        match line.partition("#")[0].partition(";")[0].split():
            case ["nameserver", address, *_]:
                resolver.servers.append(address)
            case ["search", *domains]:
                resolver.searches = [domain.rstrip(".") for domain in domains if domain != "."]
            case ["options", *options]:
                resolver.options += options
    return resolver
