"""`why` with no object: everything in a namespace that is not healthy."""

from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import EVENTS, NAMESPACES, NODES
from kubekit.apimachinery.errors import ApiError, NotFound
from kubekit.apimachinery.objects import Object, controller_of, is_terminating
from kubekit.apimachinery.tasks import gather_all
from kubeling.inside.reader import Reader, title_of
from kubeling.inside.why.answer import answer_of, explain
from kubeling.inside.why.findings import Finding, counted, instead

# These only record or hold things, and there can be very many.
_LEFT_OUT = ("Event", "Secret", "Lease", "ControllerRevision", "Endpoints", "EndpointSlice", "PodMetrics")
# The answer about one of these tells of what it owns.
_OWNERS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job", "CronJob")


async def overview(reader: Reader, namespace: str, only: Resource[Any] | None = None) -> Object:
    """`unhealthy` has an answer for each. Without a kind, the nodes are looked at too, since any pod may need them."""
    names = [name for _, name in await reader.names(NAMESPACES, "")]
    if names and namespace not in names:
        raise NotFound(f"there is no namespace {namespace}. {instead(namespace, names)}")
    listable = (await reader.discovery()).supporting("list")
    kinds: list[Resource[Any]] = [each for each in listable if each.namespaced and each.kind not in _LEFT_OUT]
    kinds = [only] if only else [*kinds, NODES]

    async def contents(resource: Resource[Any]) -> list[tuple[Resource[Any], Object]]:
        try:
            return [(resource, obj) for obj in await reader.select(resource, namespace) or ()]
        except ApiError as error:
            failures.append(Finding(f"{resource.qualified_name} could not be read: {error}"))
            return []

    failures: list[Finding] = []
    await reader.select(EVENTS, namespace)  # at once, and not for each object
    objects = [pair for pairs in await gather_all(map(contents, kinds)) for pair in pairs]
    owners = {obj["metadata"]["uid"] for _, obj in objects if obj["kind"] in _OWNERS}
    unhealthy = []
    for resource, obj in objects:
        owner = controller_of(obj)
        if (
            owner
            and owner["uid"] in owners
            and not (is_terminating(obj) and obj["metadata"].get("finalizers"))
        ):
            continue
        if not (finding := await explain(reader, resource, obj)).healthy:
            unhealthy.append((title_of(obj), finding))
    where = f" in {namespace}" if not only or only.namespaced else ""
    examined = counted(len(objects), only.kind.lower() if only else "object")
    verb = "is" if len(unhealthy) == 1 else "are"
    text = f"Of {examined}{where}, {len(unhealthy) or 'none'} {verb} unhealthy."
    whole = Finding(text, [*failures, *(finding for _, finding in unhealthy)], not unhealthy and not failures)
    return answer_of(reader, f"namespace/{namespace}", whole) | {
        "unhealthy": [title for title, _ in unhealthy]
    }
