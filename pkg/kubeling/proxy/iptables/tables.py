"""Keeping our chains in the kernel's tables, among those of other programs."""

import re
from collections.abc import Mapping

from kubekit.apimachinery.commands import CommandError
from kubekit.apimachinery.klog import get_logger
from kubekit.iptables.restore import Chains, TableEdit, comment, restore, save
from kubeling.proxy.iptables.common import Rules
from kubeling.proxy.ledger import Ledger

log = get_logger(__name__)

_OURS = re.compile(
    r"KUBE-(SERVICES|EXTERNAL-SERVICES|NODEPORTS|FORWARD|POSTROUTING|MARK-MASQ|PROXY-FIREWALL|PROXY-CANARY"
    r"|PORTALS(-NODEPORTS|-GUARD)?|(SVC|SVL|SEP|EXT|FW)-[A-Z2-7]{16})"
)
# In this order a new endpoint is reachable before its Service stops refusing.
_TABLES = ("nat", "filter", "mangle")
_NEW = "-m conntrack --ctstate NEW "
_BUILT_IN = ("PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING")
# By table and chain of ours: the built-in chains that jump to it, on what condition, and with what comment.
_ENTRANCES = {
    ("nat", "KUBE-SERVICES"): (("PREROUTING", "OUTPUT"), "", "kubernetes service portals"),
    ("nat", "KUBE-PORTALS"): (("PREROUTING", "OUTPUT"), "", "kubernetes service portals"),
    ("nat", "KUBE-POSTROUTING"): (("POSTROUTING",), "", "kubernetes postrouting rules"),
    ("filter", "KUBE-EXTERNAL-SERVICES"): (
        ("INPUT", "FORWARD"),
        _NEW,
        "kubernetes externally-visible service portals",
    ),
    ("filter", "KUBE-NODEPORTS"): (("INPUT",), "", "kubernetes health check service ports"),
    ("filter", "KUBE-SERVICES"): (("FORWARD", "OUTPUT"), _NEW, "kubernetes service portals"),
    ("filter", "KUBE-FORWARD"): (("FORWARD",), "", "kubernetes forwarding rules"),
    ("filter", "KUBE-PROXY-FIREWALL"): (
        ("INPUT", "FORWARD", "OUTPUT"),
        _NEW,
        "kubernetes load balancer firewall",
    ),
    ("filter", "KUBE-PORTALS-GUARD"): (("INPUT",), _NEW, "kubernetes userspace proxy ports"),
}
# Sorts after every service port's name, so the rules that belong to none come last in a chain.
_BASE = "~"


class Tables:
    def __init__(self, base: Rules) -> None:
        self._ledger = Ledger[tuple[str, str]]()
        self._ledger.record(_BASE, base)
        self._jumps = [
            (table, source, f"{condition}{comment(note)} -j {chain}")
            for (table, chain), (sources, condition, note) in _ENTRANCES.items()
            if (table, chain) in base
            for source in sources
        ]

    def set_rules(self, port_name: str, rules: Rules) -> None:
        self._ledger.record(port_name, rules)

    async def write(self) -> int:
        written, outdated = self._ledger.take_changes()
        edits = _edits(written)
        for table, chain in outdated:
            if (table, chain) not in written:
                edits[table].removed.append(chain)
        return await restore(edits)

    async def rewrite(self) -> int:
        self._ledger.take_changes()
        edits, removals = self.replacement(await save())
        transactions = await restore(edits)
        try:
            transactions += await restore(removals)
        except CommandError as error:  # another program's rule still jumps to one
            log.error("Could not remove chains that are no longer needed", error)
        return transactions

    async def is_intact(self) -> bool:
        present = await save()
        counts = {
            (table, chain): len(rules)
            for table, chains in present.items()
            for chain, rules in chains.items()
            if _OURS.fullmatch(chain)
        }
        wanted = self._ledger.everything()
        return all(counts.get(key) == len(rules) for key, rules in wanted.items()) and all(
            rule in present[table].get(source, ()) for table, source, rule in self._jumps
        )

    def replacement(self, present: Mapping[str, Chains]) -> tuple[dict[str, TableEdit], dict[str, TableEdit]]:
        """In two steps: the first writes everything and empties the stale chains, the second removes those."""
        wanted = self._ledger.everything()
        edits = _edits(wanted)
        leftover = dict[str, TableEdit]()
        for table, edit in edits.items():
            chains = present.get(table, {})
            if stale := [
                chain for chain in chains if _OURS.fullmatch(chain) and (table, chain) not in wanted
            ]:
                edit.rewritten |= {chain: [] for chain in stale}
                leftover[table] = TableEdit(removed=stale)
            jumps = [(source, rule) for own, source, rule in self._jumps if own == table]
            existing = _jumps_to_ours(chains)
            edit.deleted_rules = [jump for jump in existing if jump not in jumps]
            edit.inserted_rules = [jump for jump in jumps if jump not in existing]
        return edits, leftover


async def clean_up() -> None:
    for step in Tables({}).replacement(await save()):
        await restore(step)


def _edits(chains: Mapping[tuple[str, str], list[str]]) -> dict[str, TableEdit]:
    edits = {table: TableEdit() for table in _TABLES}
    for (table, chain), rules in chains.items():
        edits[table].rewritten[chain] = rules
    return edits


def _jumps_to_ours(chains: Chains) -> list[tuple[str, str]]:
    return [
        (source, rule)
        for source in _BUILT_IN
        for rule in chains.get(source, ())
        if _OURS.fullmatch(rule.rpartition("-j ")[2])
    ]
