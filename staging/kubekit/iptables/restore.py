"""Reading all rules through iptables-save, and changing many in one step through iptables-restore."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from kubekit.apimachinery.commands import run_command

# By chain: its rules, each without the leading `-A CHAIN`.
Chains = dict[str, list[str]]
_UNSAFE = re.compile(r"[^A-Za-z0-9 ./:_>-]")
_SECONDS = 600
_MANY_CHAINS = 500


@dataclass
class TableEdit:
    rewritten: Chains = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    # Single rules, as (chain, rule), in chains that are shared with other programs.
    inserted_rules: list[tuple[str, str]] = field(default_factory=list)
    deleted_rules: list[tuple[str, str]] = field(default_factory=list)

    @property
    def is_large(self) -> bool:
        return len(self.rewritten) + len(self.removed) > _MANY_CHAINS

    def lines(self, uses_nf_tables: bool) -> Iterator[str]:
        targets = {rule.rpartition("-j ")[2] for _, rule in self.inserted_rules} & self.rewritten.keys()
        yield from (f":{chain} - [0:0]" for chain in sorted(targets))
        yield from (f"-D {chain} {rule}" for chain, rule in self.deleted_rules)
        yield from (f"-I {chain} {rule}" for chain, rule in self.inserted_rules)
        if uses_nf_tables and self.is_large:
            # A listing makes iptables-nft read the table once, and not each chain that we name, in time
            # that grows with their square. After it, a built-in chain is no longer made on demand.
            yield "-S"
        yield from (f":{chain} - [0:0]" for chain in (*self.rewritten, *self.removed) if chain not in targets)
        yield from (f"-A {chain} {rule}" for chain, rules in self.rewritten.items() for rule in rules)
        yield from (f"-X {chain}" for chain in self.removed)


def comment(text: str) -> str:
    """Only characters that cannot end the comment, or the rule, are kept."""
    return f'-m comment --comment "{_UNSAFE.sub("_", text)[:255]}"'


async def save() -> dict[str, Chains]:
    """By table. Raises CommandError."""
    tables: dict[str, Chains] = {}
    chains: Chains = {}
    for line in (await run_command("iptables-save", timeout=_SECONDS)).split("\n"):
        if line.startswith("*"):
            chains = tables.setdefault(line[1:], {})
        elif line.startswith(":"):
            chains[line[1:].partition(" ")[0]] = []
        elif line.startswith("-A "):
            chain, _, rule = line[3:].partition(" ")
            chains.setdefault(chain, []).append(rule)
    return tables


async def restore(edits: Mapping[str, TableEdit]) -> int:
    """Returns how many tables changed, each atomically. Other chains are left alone. Raises CommandError."""
    large = any(edit.is_large for edit in edits.values())
    uses_nf_tables = large and "nf_tables" in await run_command("iptables-restore", "--version")
    texts = {table: "\n".join(edit.lines(uses_nf_tables)) for table, edit in edits.items()}
    script = [f"*{table}\n{text}\nCOMMIT\n" for table, text in texts.items() if text]
    if script:
        await run_command("iptables-restore", "-w", "5", "--noflush", stdin="".join(script), timeout=_SECONDS)
    return len(script)
