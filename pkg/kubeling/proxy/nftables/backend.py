"""Keeping the table `ip kube-proxy` as the service ports need it. Each script is one transaction."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from kubekit.apimachinery.commands import CommandError, run_command
from kubekit.apimachinery.klog import get_logger
from kubeling.proxy.ledger import Ledger
from kubeling.proxy.model import Endpoint, ServicePort
from kubeling.proxy.nftables.rules import HOOKS, Part, Parts, base_parts, port_parts
from kubeling.proxy.settings import RuleSettings
from kubeling.proxy.table import Changes

log = get_logger(__name__)

_TABLE = "ip kube-proxy"
_DELETE_TABLE = (f"add table {_TABLE}", f"delete table {_TABLE}")
_SECONDS = 600
_BLOCK = re.compile(r"^\t(chain|set|map) (\S+) \{\n(.*?)^\t\}$", re.MULTILINE | re.DOTALL)


class NftablesBackend:
    def __init__(self, settings: RuleSettings) -> None:
        self._settings = settings
        self._base = base_parts(settings)
        self._ledger = Ledger[Part]()
        self._ledger.record("", self._base)
        # The elements that the kernel has, with their values. Several service ports can share one.
        self._elements: Parts = {}

    def record(self, changes: Changes) -> None:
        for name, port in changes.items():
            self._ledger.record(name, port_parts(port, self._settings) if port else {})

    async def write(self) -> int:
        written, outdated = self._ledger.take_changes()
        same = {part for part in outdated if part in written and written[part] == self._elements.get(part)}
        written = {part: lines for part, lines in written.items() if part not in same}
        outdated = [part for part in outdated if part not in same]
        for part in outdated:
            self._elements.pop(part, None)
        self._elements |= {part: lines for part, lines in written.items() if part.kind == "element"}
        script = [
            *(f"flush chain {_TABLE} {part.name}" for part in outdated if part.kind == "chain"),
            *_element_commands("delete", {part: [] for part in outdated}),
            *_additions(written),
            *_removals(part for part in outdated if part not in written),
        ]
        return await _run(script) if script else 0

    async def rewrite(self) -> int:
        """The table is kept where it can be, since its affinity sets remember the clients."""
        self._ledger.take_changes()
        wanted = self._ledger.everything()
        present = await _list_names()
        self._elements = {part: lines for part, lines in wanted.items() if part.kind == "element"}
        if present:
            lookups = [part for part in self._base if part.kind != "chain" and part in present]
            flushes = [
                f"flush table {_TABLE}",
                *(f"flush {part.kind} {_TABLE} {part.name}" for part in lookups),
            ]
            try:
                return await _run([*flushes, *_removals(present - wanted.keys()), *_additions(wanted)])
            except CommandError as error:
                log.info("The table is not as we would have left it: making it anew", err=str(error)[:500])
        return await _run([*_DELETE_TABLE, f"add table {_TABLE}", *_additions(wanted)])

    async def is_intact(self) -> bool:
        sizes = Counter[Part]()
        lookups = {part.name: part for part in self._base if part.kind != "chain"}
        for part, lines in self._ledger.everything().items():
            if part.kind == "element":
                sizes[lookups[part.name]] += 1
            else:
                sizes[part] += len(lines) if part.kind == "chain" else 0
        present = await _list_table()
        # An affinity set fills by itself.
        return present.keys() == sizes.keys() and all(
            present[part] == size
            for part, size in sizes.items()
            if part.kind == "chain" or part in self._base
        )

    def may_answer(self, port: ServicePort, source: Endpoint) -> bool:
        return source in port.serving

    async def run(self) -> None:
        """The kernel does it all."""


async def clean_up() -> None:
    await _run(_DELETE_TABLE)


def _additions(parts: Parts) -> Iterator[str]:
    """Whatever is referred to comes before what refers to it."""
    for (kind, name, _), lines in parts.items():
        if kind in ("set", "map"):
            yield f"add {kind} {_TABLE} {name} {{ {lines[0]}; }}"
        elif kind == "chain":
            yield f"add chain {_TABLE} {name}" + (f" {{ {HOOKS[name]}; }}" if name in HOOKS else "")
    for (kind, name, _), lines in parts.items():
        if kind == "chain":
            yield from (f"add rule {_TABLE} {name} {rule}" for rule in lines)
    yield from _element_commands("add", parts)


def _removals(parts: Iterable[Part]) -> Iterator[str]:
    """Chains go last, since a map can refer to them."""
    for kind, name, _ in sorted(parts, key=lambda part: part.kind == "chain"):
        if kind != "element":
            yield f"delete {kind} {_TABLE} {name}"


def _element_commands(verb: str, parts: Parts) -> Iterator[str]:
    by_set: defaultdict[str, list[str]] = defaultdict(list)
    for (kind, name, key), value in parts.items():
        if kind == "element":
            by_set[name].append(" : ".join([key, *value]))
    for name, elements in by_set.items():
        yield f"{verb} element {_TABLE} {name} {{ {', '.join(elements)} }}"


async def _list_names() -> set[Part]:
    """Far quicker than a listing with the rules."""
    names = set()
    for kind in "chains", "sets", "maps":
        listing = await run_command("nft", "--terse", "list", kind, "ip", timeout=_SECONDS)
        ours = listing.partition(f"table {_TABLE} {{\n")[2].partition("\n}")[0]
        names |= {Part(block[0], block[1]) for block in _BLOCK.findall(ours)}
    return names


async def _list_table() -> dict[Part, int]:
    """Each chain with the number of its rules, and each set and map with that of its elements."""
    try:
        listing = await run_command("nft", "list", "table", *_TABLE.split(), timeout=_SECONDS)
    except CommandError:  # there is none, or it is beyond reading: either way it is made anew
        return {}
    sizes = {}
    # As text, which takes a tenth of the memory that the JSON form does.
    for kind, name, body in _BLOCK.findall(listing):
        if kind == "chain":
            sizes[Part(kind, name)] = body.count("\n") - body.startswith("\t\ttype ")
        else:
            elements = body.partition("elements = ")[2]
            sizes[Part(kind, name)] = elements.count(",") + bool(elements)
    return sizes


async def _run(script: Iterable[str]) -> int:
    await run_command("nft", "-f", "-", stdin="\n".join(script) + "\n", timeout=_SECONDS)
    return 1
