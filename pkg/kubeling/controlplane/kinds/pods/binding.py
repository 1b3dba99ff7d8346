"""Binding: the one way in which an existing pod gets its node.

An update may not change `spec.nodeName`. The scheduler posts a Binding to the pod's `binding` subresource instead,
and this sets the field, once. So RBAC can let the scheduler place pods without letting it edit them, and of two
schedulers only one can win.

Upstream's twin is `BindingREST`.
"""

from typing import cast

from starlette.types import ASGIApp

from kubekit.api.core_v1 import Binding, Pod, PodCondition
from kubekit.api.resources import PODS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import BadRequest, Conflict, Unclassified
from kubekit.apimachinery.field_errors import Errors, required, unsupported
from kubekit.apimachinery.objects import Object, clone, is_terminating, with_condition
from kubekit.apiserver.endpoints.bodies import read_object, write_of
from kubekit.apiserver.endpoints.rendering import respond_with_value, success
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.request import Request


async def bind(api: Api, request: Request) -> ASGIApp:
    binding = cast(Binding, await read_object(request, "core.v1.Binding", "v1"))
    name = binding["metadata"].get("name", "")
    if request.target.name not in ("", name):
        raise BadRequest("name in URL does not match name in Binding object")
    if not name:
        raise BadRequest("Name parameter required.")
    if errors := list(_validate(binding)):
        raise Unclassified("; ".join(f"{error.path}: {error.message}" for error in errors))
    pods = api.kind_of(PODS)
    write = write_of(request, pods)
    write.name = name
    write.subresource = "binding"
    write.manager = ""

    async def assign(old: Object) -> Object:
        return cast(Object, _bound(cast(Pod, clone(old)), binding, clock.timestamp()))

    await api.writer.update(pods, write, assign)
    return await respond_with_value(request, success(201), 201)


def _validate(binding: Binding) -> Errors:
    if binding["target"].get("kind", "Node") != "Node":
        yield unsupported("target.kind", binding["target"]["kind"], ["Node", "<empty>"])
    if "name" not in binding["target"]:
        yield required("target.name")


def _bound(pod: Pod, binding: Binding, now: str) -> Pod:
    if obstacle := _obstacle(pod, binding):
        raise Conflict.of(PODS, pod["metadata"]["name"], obstacle)
    pod["spec"]["nodeName"] = binding["target"]["name"]
    if annotations := binding["metadata"].get("annotations"):
        pod["metadata"].setdefault("annotations", {}).update(annotations)
    scheduled = cast(PodCondition, {"type": "PodScheduled", "status": "True", "lastProbeTime": None})
    pod["status"]["conditions"] = with_condition(pod["status"].get("conditions", []), scheduled, now)
    return pod


def _obstacle(pod: Pod, binding: Binding) -> str | None:
    """Why the pod cannot be bound, if it cannot."""
    name = pod["metadata"]["name"]
    for key in "uid", "resourceVersion":
        if binding["metadata"].get(key) not in (None, pod["metadata"].get(key)):
            return f"Precondition failed: the {key} in the binding is not the pod's"
    if is_terminating(pod):
        return f"pod {name} is being deleted, cannot be assigned to a host"
    if "nodeName" in pod["spec"]:
        return f'pod {name} is already assigned to node "{pod["spec"]["nodeName"]}"'
    if pod["spec"].get("schedulingGates"):
        return f"pod {name} has non-empty .spec.schedulingGates"
    return None
