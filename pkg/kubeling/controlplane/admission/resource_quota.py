"""ResourceQuota: a write is charged to its namespace's quotas before it is stored.

The charge is a compare-and-swap on the quota's status, so concurrent writes cannot both take the
last of it, whichever servers they reach. The quota controller gives back what is no longer used.
"""

import asyncio
import contextlib
from functools import partial
from weakref import WeakValueDictionary

from kubekit.api.core_v1 import Pod, ResourceQuota
from kubekit.api.resources import LOCAL_SUBJECT_ACCESS_REVIEWS, PODS, RESOURCE_QUOTAS
from kubekit.apimachinery import clock
from kubekit.apimachinery.costly import compute
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import AnyObject, clone
from kubekit.apimachinery.quantity import Quantity
from kubekit.apiserver.admission import Plugin, Write
from kubekit.component_helpers.pod_resources import Amounts, amounts_of, stated
from kubekit.component_helpers.pods import containers_of
from kubekit.component_helpers.quota import in_scope, usage_of
from kubeling.controlplane.context import ControlPlane

# A quota on one of these can only be kept if every container says how much it takes.
_MUST_BE_STATED = {f"{side}{name}" for side in ("", "requests.", "limits.") for name in ("cpu", "memory")}


def plugin(plane: ControlPlane) -> Plugin:
    api = plane.api
    quotas = plane.api.mirror(RESOURCE_QUOTAS)
    # Writes through this server take turns, which spares them losing the swap to each other.
    locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def admit(write: Write) -> None:
        if write.operation not in ("CREATE", "UPDATE") or write.subresource not in ("", "resize"):
            return
        if write.resource == LOCAL_SUBJECT_ACCESS_REVIEWS:
            return  # it is never stored
        now = clock.now()
        due = {}
        for quota in quotas.in_namespace(write.namespace):
            if growth := await compute(write.weight, _growth, write, quota, now):
                due[quota["metadata"]["name"]] = growth
        if not due:
            return
        async with locks.setdefault(write.namespace, asyncio.Lock()):
            for quota in quotas.in_namespace(write.namespace):  # all must agree before any is charged
                _charge(write, due.get(quota["metadata"]["name"], {}), clone(quota))
            for name, growth in () if write.dry_run else due.items():
                with contextlib.suppress(NotFound):
                    await api.update(
                        RESOURCE_QUOTAS, write.namespace, name, partial(_charge, write, growth), "status"
                    )

    return Plugin(validate=admit)


def _growth(write: Write, quota: ResourceQuota, now: float) -> Amounts:
    resource = write.resource.qualified_name
    hard = quota["status"].get("hard", {})

    def usage(obj: AnyObject | None) -> Amounts:
        return usage_of(resource, obj, now) if obj and in_scope(quota, resource, obj) else {}

    new = usage(write.new)
    old = usage(write.old)
    if new and write.creates(PODS) and (unstated := _unstated(write.new, hard)):
        raise write.refusal(f"failed quota: {quota['metadata']['name']}: must specify {unstated}")
    change = {name: new[name] - old.get(name, Quantity()) for name in sorted(new.keys() & hard.keys())}
    return {name: amount for name, amount in change.items() if amount.nanos > 0}


def _unstated(pod: Pod, hard: AnyObject) -> str:
    gaps = []
    for name in sorted(_MUST_BE_STATED & hard.keys()) if not pod["spec"].get("resources") else ():
        side, _, amount = name.rpartition(".")
        silent = [c["name"] for c in containers_of(pod["spec"]) if not stated(c, side or "requests", amount)]
        gaps += [f"{name} for: {','.join(sorted(silent))}"] if silent else []
    return "; ".join(gaps)


def _charge(write: Write, growth: Amounts, quota: ResourceQuota) -> None:
    name = quota["metadata"]["name"]
    status = quota["status"]
    hard = amounts_of(status.get("hard"))
    used = amounts_of(status.get("used"))
    limited = [resource for resource in growth if resource in hard]
    if unknown := [resource for resource in limited if resource not in used]:
        raise write.refusal(f"status unknown for quota: {name}, resources: {','.join(unknown)}")
    if exceeded := [resource for resource in limited if used[resource] + growth[resource] > hard[resource]]:
        requested, taken, most = (
            ",".join(f"{r}={each[r]}" for r in exceeded) for each in (growth, used, hard)
        )
        raise write.refusal(f"exceeded quota: {name}, requested: {requested}, used: {taken}, limited: {most}")
    for resource in limited:
        status["used"][resource] = str(used[resource] + growth[resource])
