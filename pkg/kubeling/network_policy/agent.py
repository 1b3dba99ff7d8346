"""The agent that makes NetworkPolicies hold on one node.

While the cluster has no policy, the agent watches only for the first, and its table is empty: no packet and no
pod's start passes through it. From the first policy on it also watches pods, namespaces and the node's
sandboxes, and after every change brings the table up to date. The table is the kernel's, so it stays when the
agent ends, or loses the API server. Pods that start meanwhile are cut off.

Upstream leaves this to the network plugin. The nearest twin is kube-network-policies, which kind runs.
"""

import asyncio
import contextlib
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path

from kubekit.api.core_v1 import Namespace, Pod
from kubekit.api.networking_v1 import NetworkPolicy
from kubekit.api.resources import ENDPOINT_SLICES, NAMESPACES, NETWORK_POLICIES, PODS
from kubekit.apimachinery import clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.commands import CommandError, run_command
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import is_terminating, key_of, labels_of, split_key
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubekit.client.workqueue import WorkQueue
from kubekit.component_helpers.network_policy import SYSTEM_NAMESPACE, read_policy
from kubekit.component_helpers.pods import is_finished
from kubekit.iptables.ruleset_watch import RulesetWatch
from kubeling.network_policy import rules
from kubeling.network_policy.parties import Directory, Members, StandIns, find_stand_ins, is_sandbox_of
from kubeling.network_policy.sandboxes import Sandbox, Sandboxes
from kubeling.network_policy.table import Content, KernelTable, pairs_in

log = get_logger(__name__)

_SETTLE_SECONDS = 0.2
_ASK_SECONDS = 1


@dataclass(frozen=True)
class Settings:
    node: str
    pod_range: IPv4Network
    cni_results: Path


class Agent:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        self._policies = Informer(client, NETWORK_POLICIES)
        self._changed = asyncio.Event()
        self._enforcer: Enforcer | None = None
        self._policies.on_change(self._on_policy)

    @property
    def is_ready(self) -> bool:
        return self._enforcer.in_step if self._enforcer else self._policies.synced.is_set()

    async def run(self) -> None:
        async with background(self._policies.run()):
            await self._policies.synced.wait()
            while True:
                was_open = not self._policies.objects
                if was_open:
                    await KernelTable().write(Content())
                    log.info("There are no policies")
                    await self._wait_until(has_policies=True)
                self._enforcer = Enforcer(self._client, self._settings, self._policies)
                async with background(self._enforcer.run(was_open=was_open)):
                    await self._wait_until(has_policies=False)
                self._enforcer = None

    def _on_policy(self, old: NetworkPolicy | None, new: NetworkPolicy | None) -> None:
        self._changed.set()
        if self._enforcer and (policy := old or new):
            self._enforcer.on_policy(key_of(policy))

    async def _wait_until(self, *, has_policies: bool) -> None:
        while bool(self._policies.objects) != has_policies:
            await clock.wait(self._changed, None)


class Enforcer:
    """Lives for as long as there are policies."""

    def __init__(self, client: Client, settings: Settings, policies: Informer[NetworkPolicy]) -> None:
        self.in_step = False
        self._client = client
        self._pod_range = settings.pod_range
        self._policies = policies
        self._pods = Informer(client, PODS, fields="spec.nodeName!=")
        self._namespaces = Informer(client, NAMESPACES)
        self._slices = Informer(client, ENDPOINT_SLICES, SYSTEM_NAMESPACE)
        self._sandboxes = Sandboxes(settings.cni_results)
        self._directory = Directory(settings.node, self._namespaces.objects)
        self._members = Members()
        self._stand_ins = StandIns()
        self._compiled: dict[str, rules.Compiled] = {}
        # The links and addresses that the kernel lets through the door.
        self._admitted: set[tuple[str, str]] = set()
        self._table = KernelTable()
        self._ruleset = RulesetWatch()
        self._queue = WorkQueue[str]("network-policy", Backoff(0.1, 5))

    async def run(self, *, was_open: bool) -> None:
        if was_open:
            await self._close_door()
        self._pods.on_change(self._on_pod)
        self._namespaces.on_change(self._on_namespace)
        self._slices.on_change(lambda *_: self._queue.add("write"))
        async with background(
            self._pods.run(),
            self._namespaces.run(),
            self._slices.run(),
            self._sandboxes.watch(lambda: self._queue.add("write")),
            self._ruleset.run(lambda: self._queue.add_after("check", _SETTLE_SECONDS)),
        ):
            self._admitted = await pairs_in(rules.ADMITTED)
            for informer in self._pods, self._namespaces, self._slices:
                await informer.synced.wait()
            self._queue.add("write")
            await self._queue.run(self._sync)

    async def _close_door(self) -> None:
        """To new pods, while we list the others. Those that run go on as they were."""
        running = self._sandboxes.current()
        sets = rules.sets_of([], lambda _: frozenset(), [], running)
        content = Content(rules.chains_of([], self._pod_range), sets)
        await self._ruleset.own_change(lambda: self._table.write(content))

    def on_policy(self, key: str) -> None:
        self._compiled.pop(key, None)
        self._queue.add("write")

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if (pod := new or old) and _what_matters(old) != _what_matters(new):
            self._directory.forget(pod)
            self._queue.add("write")

    def _on_namespace(self, old: Namespace | None, new: Namespace | None) -> None:
        self._directory.forget_all()
        self._queue.add("write")

    async def _sync(self, work: str) -> None:
        if work == "check":
            if not self._ruleset.take_foreign_change() or await self._table.check():
                return
            log.warning("Another program has changed our rules: writing them again")
        began = clock.monotonic()
        self.in_step = False
        present = self._sandboxes.current()
        held_back = await self._with_unheard_policies(present)
        # From here to the content nothing waits, so all of it is of one moment.
        sandboxes = [each for each in present if self._is_known(each) and each not in held_back]
        content = self._content(sandboxes)

        # Connection tracking lets known flows pass. Those of an address must end before it has a new owner.
        admitted = {(each.link, each.address) for each in sandboxes}
        left = {address for _, address in self._admitted - admitted}
        reused = left & {address for _, address in admitted}
        await _end_flows(reused)
        await self._ruleset.own_change(lambda: self._table.write(content))
        self._admitted = admitted
        self.in_step = True
        seconds = round(clock.monotonic() - began, 3)
        log.v(2).info(
            "The rules are up to date", policies=len(self._compiled), pods=len(admitted), seconds=seconds
        )
        await _end_flows(left - reused)

    def _is_known(self, sandbox: Sandbox) -> bool:
        pod = self._pods.objects.get(sandbox.pod)
        namespace, _ = split_key(sandbox.pod)
        return pod is not None and is_sandbox_of(sandbox, pod) and namespace in self._namespaces.objects

    async def _with_unheard_policies(self, sandboxes: list[Sandbox]) -> list[Sandbox]:
        """One watch can be behind another. A new pod waits until we have the policies that were there before it."""
        new = [each for each in sandboxes if (each.link, each.address) not in self._admitted]
        held_back = [each for each in new if not self._is_known(each)]
        waiting = [each for each in new if self._is_known(each)]
        for namespace in sorted({split_key(each.pod)[0] for each in waiting}):
            if not await self._has_policies_of(namespace):
                held_back += [each for each in waiting if split_key(each.pod)[0] == namespace]
                self._queue.add_after("write", _ASK_SECONDS)
        return held_back

    async def _has_policies_of(self, namespace: str) -> bool:
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_ASK_SECONDS):
                listed = await self._client.list(NETWORK_POLICIES, namespace)
            known = self._policies.objects
            return all(_version_of(known.get(key_of(each))) >= _version_of(each) for each in listed.items)
        return False

    def _content(self, sandboxes: list[Sandbox]) -> Content:
        stand_ins = find_stand_ins(self._slices.all(), self._namespaces.get("", SYSTEM_NAMESPACE))
        if stand_ins != self._stand_ins:
            self._stand_ins = stand_ins
            self._compiled.clear()
        for key, policy in self._policies.objects.items():
            if key not in self._compiled:
                self._compiled[key] = rules.compile_policy(read_policy(policy), stand_ins)
        policies = [self._compiled[key] for key in sorted(self._compiled)]
        parties = self._directory.by_address(self._pods.objects, sandboxes)
        members = self._members.update(
            parties, {group for each in policies for group in each.groups.values()}
        )
        sets = rules.sets_of(policies, members, [*parties.values(), *stand_ins.dns], sandboxes)
        return Content(rules.chains_of(policies, self._pod_range), sets)


def _what_matters(pod: Pod | None) -> object:
    if pod is None:
        return None
    return labels_of(pod), is_terminating(pod), pod.get("status", {}).get("podIP"), is_finished(pod)


def _version_of(policy: NetworkPolicy | None) -> int:
    return int(policy["metadata"]["resourceVersion"]) if policy else 0


async def _end_flows(addresses: set[str]) -> None:
    for address in sorted(addresses):
        # The flows that it began, those that it answered, and those that kube-proxy relayed in its name.
        for side in "--orig-src", "--reply-src", "--reply-dst":
            with contextlib.suppress(CommandError):  # there were none
                await run_command("conntrack", "--delete", side, address)
