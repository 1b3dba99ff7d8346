"""Eviction: a deletion that first asks the pod's disruption budget."""

import dataclasses
from functools import partial

from starlette.types import ASGIApp

from kubekit.api.core_v1 import Pod, PodCondition
from kubekit.api.policy_v1 import PodDisruptionBudget
from kubekit.api.resources import POD_DISRUPTION_BUDGETS, PODS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import BadRequest, Forbidden, InternalError, TooManyRequests
from kubekit.apimachinery.objects import clone, is_terminating, labels_of, with_condition
from kubekit.apimachinery.selectors import Selector
from kubekit.apiserver.endpoints.bodies import checked_delete_options, read_object, write_of
from kubekit.apiserver.endpoints.rendering import respond_with_value, success
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.registry.deletion import check_preconditions
from kubekit.apiserver.request import Request
from kubekit.component_helpers.pods import is_finished, is_ready

_MAX_UNCONFIRMED = 2000
_VIOLATION = "Cannot evict pod as it would violate the pod's disruption budget."
_EVICTED: PodCondition = {
    "type": "DisruptionTarget",
    "status": "True",
    "reason": "EvictionByEvictionAPI",
    "message": "Eviction API: evicting",
}


async def evict(api: Api, request: Request) -> ASGIApp:
    eviction = await read_object(request, "policy.v1.Eviction", "policy/v1", "policy/v1beta1")
    pods = api.kind_of(PODS)
    write = write_of(request, pods, checked_delete_options(request, eviction.get("deleteOptions", {})))
    if eviction["metadata"].get("name") != write.name:
        raise BadRequest("name in URL does not match name in Eviction object")
    write.new = eviction
    await api.admission.mutate(write)
    await api.admission.validate(write)

    pod = await api.get(PODS, write.namespace, write.name)
    check_preconditions(pods, dataclasses.replace(write, old=pod))
    now = clock.timestamp()
    if budget := _budget_to_charge(api, pod):
        charge = partial(_charge, write.name, now)
        if write.dry_run:
            charge(clone(budget))
        else:
            await api.update(
                POD_DISRUPTION_BUDGETS, write.namespace, budget["metadata"]["name"], charge, "status"
            )
    if not write.dry_run:
        await api.update(PODS, write.namespace, write.name, partial(_mark, now), "status")
    # The marking has moved the version on; the uid still makes sure that it is the same pod.
    options = write.options | {"preconditions": {"uid": pod["metadata"]["uid"]}}
    await api.writer.delete(
        pods, dataclasses.replace(write, subresource="", options=options, is_consequence=True)
    )
    return await respond_with_value(request, success(201), 201)


def _budget_to_charge(api: Api, pod: Pod) -> PodDisruptionBudget | None:
    if is_finished(pod) or is_terminating(pod) or pod["status"].get("phase") == "Pending":
        return None
    budgets = [
        budget
        for budget in api.mirror(POD_DISRUPTION_BUDGETS).in_namespace(pod["metadata"]["namespace"])
        if Selector.from_api(budget["spec"].get("selector")).matches(labels_of(pod))
    ]
    if len(budgets) > 1:
        raise InternalError(
            "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."
        )
    if not budgets or is_ready(pod):
        return next(iter(budgets), None)
    # An unready pod is no part of what the budget counts as healthy.
    spec = budgets[0]["spec"]
    status = budgets[0]["status"]
    unharmed = status["currentHealthy"] >= status["desiredHealthy"] > 0
    return None if unharmed or spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow" else budgets[0]


def _charge(pod_name: str, now: str, budget: PodDisruptionBudget) -> None:
    name = budget["metadata"]["name"]
    status = budget["status"]
    if status.get("observedGeneration", 0) < budget["metadata"]["generation"]:
        raise _refusal(
            f"The disruption budget {name} is still being processed by the server.", retry_after=10
        )
    if len(status.get("disruptedPods", ())) > _MAX_UNCONFIRMED:
        raise Forbidden.of(
            POD_DISRUPTION_BUDGETS, name, "too many evictions are not yet confirmed by its controller"
        )
    if status["disruptionsAllowed"] <= 0:
        wanted = status["desiredHealthy"]
        healthy = status["currentHealthy"]
        raise _refusal(
            f"The disruption budget {name} needs {wanted} healthy pods and has {healthy} currently"
        )
    status["disruptionsAllowed"] -= 1
    # Tells the controller not to count the pod as healthy before it has seen the deletion.
    status.setdefault("disruptedPods", {})[pod_name] = now


def _refusal(why: str, retry_after: int = 0) -> TooManyRequests:
    return TooManyRequests(
        _VIOLATION, causes=[{"reason": "DisruptionBudget", "message": why}], retryAfterSeconds=retry_after
    )


def _mark(now: str, pod: Pod) -> None:
    pod["status"]["conditions"] = with_condition(pod["status"].get("conditions", []), _EVICTED, now)
