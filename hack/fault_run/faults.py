"""Choosing faults from a seed, and doing them to a lab's own processes and links."""

import asyncio
import contextlib
import itertools
import json
import os
import random
import signal
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kubekit.api.resources import LEASES
from kubekit.apimachinery.commands import CommandError, run_command
from kubekit.apimachinery.errors import ApiError
from kubekit.client.rest import Client
from kubeling.lab.control.client import LabStatus
from kubeling.lab.control.lab import Lab
from kubeling.lab.control.snapshots import etcdctl_command
from kubeling.lab.programs.members import members_of
from kubeling.lab.programs.table import programs_on

from .history import Kill

ELECTED = ("kube-controller-manager", "kube-scheduler", "cloud-controller-manager")
NODE_PROGRAMS = [program.name for program in programs_on("node")]
_VICTIMS = ("etcd", "etcd leader", "kube-apiserver", "kube-dns", *ELECTED, *NODE_PROGRAMS)
KINDS = (
    *((verb, victim) for verb in ("kill", "pause") for victim in _VICTIMS),
    ("partition", "node"),
    ("partition", "control plane"),
    ("partition", "etcd leader"),
    ("stop", "control plane"),
    ("compact", "etcd"),
)
# The longest outlasts a leader's lease, and the grace that the run gives a silent node.
_SECONDS = (1, 2, 3, 4, 6, 8, 18, 32)
_WEIGHTS = (3, 3, 3, 3, 2, 2, 2, 1)


@dataclass(frozen=True)
class Fault:
    verb: str
    victim: str
    # Which host, unless the victim is a leader.
    host: str
    seconds: float


def plan(seed: int) -> Iterator[Fault]:
    """Every kind comes once before any comes again."""
    chance = random.Random(seed)
    while True:
        for verb, victim in chance.sample(KINDS, len(KINDS)):
            on_node = victim in ("node", *NODE_PROGRAMS)
            host = f"node{chance.randint(1, 2)}" if on_node else f"control{chance.randint(1, 3)}"
            seconds = 2 if verb in ("kill", "compact") else chance.choices(_SECONDS, _WEIGHTS)[0]
            yield Fault(verb, victim, host, 32 if victim == "node" and seconds > 3 else seconds)


class Saboteur:
    def __init__(self, lab: Lab, client: Client) -> None:
        self._lab = lab
        self._client = client
        self._members = {member.name: member for member in members_of(lab.folder.load())}
        self._busy: dict[str, asyncio.Lock] = {}
        self.kills: list[Kill] = []

    async def status(self) -> LabStatus:
        return await asyncio.to_thread(self._lab.supervisor.status)

    async def etcdctl(self, host: str, *arguments: str) -> Any:
        planes = {plane["name"]: plane["pid"] for plane in (await self.status())["controlPlanes"]}
        command = etcdctl_command(self._lab.folder, self._members[host])
        output = await run_command(
            "nsenter",
            f"--target={planes[host]}",
            "--net",
            *command,
            "--command-timeout=3s",
            "-wjson",
            *arguments,
        )
        return json.loads(output) if output.startswith(("{", "[")) else None

    async def kubectl(self, *arguments: str) -> str:
        return await run_command("kubectl", f"--kubeconfig={self._lab.folder.kubeconfig}", *arguments)

    async def unexplained_exits(self) -> list[str]:
        """A leader exits when it loses its lease, and an API server when it starts without etcd."""
        killed = Counter(kill.process for kill in self.kills)
        return [
            f"{it['name']}: restarted {it['restarts']} times, and killed {killed[it['name']]} times"
            for it in (await self.status())["processes"]
            if it["restarts"] > killed[it["name"]]
            and (
                it["name"].rpartition("/")[2] not in (*ELECTED, "kube-apiserver")
                or (it["lastExit"] < 0 and -it["lastExit"] not in (signal.SIGKILL, signal.SIGTERM))
            )
        ]

    async def inflict(self, fault: Fault) -> str:
        """Returns what it did, once that is undone. A victim that is down already is waited for."""
        host = await self._host_of(fault)
        async with self._busy.setdefault(host, asyncio.Lock()):
            if fault.verb == "compact":
                await self._compact()
            elif fault.verb in ("partition", "stop"):
                supervisor = self._lab.supervisor
                stops = fault.verb == "stop"
                await asyncio.to_thread(supervisor.stop_node if stops else supervisor.partition_node, host)
                await asyncio.sleep(fault.seconds)
                await asyncio.to_thread(supervisor.start_node if stops else supervisor.heal_node, host)
            else:
                await self._signal(f"{host}/{fault.victim.removesuffix(' leader')}", fault)
        return f"{fault.verb} {fault.victim} on {host}, {fault.seconds} s"

    async def _signal(self, name: str, fault: Fault) -> None:
        while True:
            processes = (await self.status())["processes"]
            if pid := next(process["pid"] for process in processes if process["name"] == name):
                break
            await asyncio.sleep(0.5)
        with contextlib.suppress(ProcessLookupError):
            process = os.pidfd_open(pid)  # the number alone could pass to a stranger
            try:
                if fault.verb == "kill":
                    self.kills.append(Kill(name, time.time()))
                signal.pidfd_send_signal(process, signal.SIGKILL if fault.verb == "kill" else signal.SIGSTOP)
                await asyncio.sleep(fault.seconds)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    signal.pidfd_send_signal(process, signal.SIGCONT)
                os.close(process)

    async def _compact(self) -> None:
        """Waits for a member that can."""
        for host in itertools.cycle(self._members):
            with contextlib.suppress(CommandError):
                revision = (await self.etcdctl(host, "get", "any-key"))["header"]["revision"]
                await self.etcdctl(host, "compact", str(revision))
                return
            await asyncio.sleep(0.5)

    async def _host_of(self, fault: Fault) -> str:
        """The leader's, if there is one just now."""
        if fault.victim in ELECTED:
            with contextlib.suppress(ApiError, TimeoutError):
                lease = await asyncio.wait_for(self._client.get(LEASES, "kube-system", fault.victim), 2)
                return lease["spec"].get("holderIdentity", "").partition("_")[0] or fault.host
        for host in self._members if fault.victim == "etcd leader" else ():
            with contextlib.suppress(CommandError):
                status = (await self.etcdctl(host, "endpoint", "status"))[0]["Status"]
                if status.get("leader") == status["header"]["member_id"]:
                    return host
        return fault.host
