"""Our table in the kernel. Each change is one transaction, which names only what differs."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from kubekit.apimachinery.commands import CommandError, run_command
from kubekit.component_helpers.policy_table import TABLE
from kubeling.network_policy.link_local import set_link_local


class Chain(NamedTuple):
    rules: tuple[str, ...]
    # A base chain has one: the place on a packet's way at which the kernel runs it.
    hook: str = ""


class Elements(NamedTuple):
    type: str
    values: frozenset[str]

    @property
    def kind(self) -> str:
        return "map" if ":" in self.type else "set"


@dataclass(frozen=True)
class Content:
    chains: Mapping[str, Chain] = field(default_factory=dict)
    sets: Mapping[str, Elements] = field(default_factory=dict)


def commands(old: Content | None, new: Content) -> Iterator[str]:
    """For `nft -f`. With no `old`, they replace whatever the kernel has."""
    if old is None:
        yield from (f"add table {TABLE}", f"delete table {TABLE}", f"add table {TABLE}")
        old = Content()
    for name, elements in new.sets.items():
        yield from _set_commands(name, old.sets.get(name), elements)
    changed = {name: chain for name, chain in new.chains.items() if old.chains.get(name) != chain}
    dropped = [name for name in old.chains if name not in new.chains]
    for name, chain in changed.items():
        if name in old.chains:
            yield f"flush chain {TABLE} {name}"
        else:
            yield f"add chain {TABLE} {name}" + (f" {{ {chain.hook}; }}" if chain.hook else "")
    for name, chain in changed.items():
        yield from (f"add rule {TABLE} {name} {rule}" for rule in chain.rules)
    # Nothing can be deleted while a rule refers to it.
    yield from (f"flush chain {TABLE} {name}" for name in dropped)
    yield from (f"delete chain {TABLE} {name}" for name in dropped)
    yield from (
        f"delete {each.kind} {TABLE} {name}" for name, each in old.sets.items() if name not in new.sets
    )


def _set_commands(name: str, old: Elements | None, new: Elements) -> Iterator[str]:
    if old == new:
        return
    if old is None:
        yield f"add {new.kind} {TABLE} {name} {{ type {new.type}; }}"
    before = old.values if old else frozenset()
    if gone := before - new.values:
        yield f"delete element {TABLE} {name} {{ {', '.join(sorted(gone))} }}"
    if added := new.values - before:
        yield f"add element {TABLE} {name} {{ {', '.join(sorted(added))} }}"


class KernelTable:
    def __init__(self) -> None:
        self._written: Content | None = None

    async def write(self, content: Content) -> int:
        """Returns the number of transactions that it took."""
        script = "\n".join(commands(self._written, content))
        is_whole = self._written is None
        self._written = None  # until it has succeeded
        transactions = 0
        if is_whole:
            transactions += await set_link_local(closed=bool(content.chains))
        if script:
            await run_command("nft", "-f", "-", stdin=script + "\n")
            transactions += 1
        self._written = content
        return transactions

    async def check(self) -> bool:
        """Whether the kernel has as many sets, chains and rules as we wrote. If not, the next write is a whole one."""
        if written := self._written:
            rules = sum(len(chain.rules) for chain in written.chains.values())
            listing = ""
            with contextlib.suppress(CommandError):
                listing = await run_command("nft", "--terse", "--handle", "list", "table", *TABLE.split())
            if listing.count(" # handle ") != 1 + len(written.sets) + len(written.chains) + rules:
                self._written = None
        return self._written is not None


async def pairs_in(name: str) -> set[tuple[str, str]]:
    """The elements that the kernel has in a set of pairs, or none if it has no such set."""
    try:
        listing = orjson.loads(await run_command("nft", "--json", "list", "set", *TABLE.split(), name))
    except CommandError:
        return set()
    elements = listing["nftables"][-1]["set"].get("elem", [])
    return {(each["concat"][0], each["concat"][1]) for each in elements}
