"""Changing many rules in one step, through iptables-restore."""

import re
from collections.abc import Iterable, Mapping, Sequence

from kubekit.apimachinery.commands import run_command

# By chain: its rules, each without the leading `-A CHAIN`.
Chains = Mapping[str, Sequence[str]]
_WAIT = ("-w", "5")


def comment(text: str) -> str:
    """Only characters that cannot end the comment, or the rule, are kept."""
    harmless = re.sub(r"[^A-Za-z0-9 ./:_>-]", "_", text)[:255]
    return f'-m comment --comment "{harmless}"'


async def existing_chains(table: str) -> set[str]:
    listing = await run_command("iptables-save", "-t", table)
    return {line[1:].partition(" ")[0] for line in listing.splitlines() if line.startswith(":")}


async def restore(table: str, rewritten: Chains, removed: Iterable[str] = ()) -> None:
    """Replaces and removes whole chains atomically, and leaves all others alone. Raises CommandError."""
    removed = sorted(removed)
    lines = [
        f"*{table}",
        *(f":{chain} - [0:0]" for chain in (*rewritten, *removed)),
        *(f"-A {chain} {rule}" for chain, rules in rewritten.items() for rule in rules),
        *(f"-X {chain}" for chain in removed),
        "COMMIT\n",
    ]
    await run_command("iptables-restore", *_WAIT, "--noflush", stdin="\n".join(lines))


async def ensure_jump(table: str, chain: str, target: str) -> None:
    try:
        await run_command("iptables", *_WAIT, "-t", table, "-C", chain, "-j", target)
    except OSError:
        await run_command("iptables", *_WAIT, "-t", table, "-I", chain, "-j", target)
