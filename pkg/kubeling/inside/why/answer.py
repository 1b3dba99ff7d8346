"""The way in: chooses the explanation by the object's kind."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

from kubekit.api.resource import Resource
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object, dig, is_terminating
from kubeling.inside.reader import Reader, title_of
from kubeling.inside.why import workloads
from kubeling.inside.why.deletion import finalizers_of, why_namespace
from kubeling.inside.why.findings import Finding, told
from kubeling.inside.why.pods import why_node, why_pod
from kubeling.inside.why.services import why_service
from kubeling.inside.why.timeline import timeline_of

_EXPLAINERS: dict[str, Callable[[Reader, Any], Awaitable[Finding]]] = {
    "pods": why_pod,
    "nodes": why_node,
    "services": why_service,
    "namespaces": why_namespace,
    "replicationcontrollers": workloads.why_replicas,
    "replicasets.apps": workloads.why_replicas,
    "statefulsets.apps": workloads.why_replicas,
    "deployments.apps": workloads.why_deployment,
    "daemonsets.apps": workloads.why_daemon_set,
    "jobs.batch": workloads.why_job,
    "cronjobs.batch": workloads.why_cron_job,
}
_GOOD_CONDITIONS = ("Ready", "Available", "Established", "AbleToScale", "ScalingActive", "DisruptionAllowed")


async def why(reader: Reader, resource: Resource[Any], namespace: str, name: str) -> Object:
    """The answer of `kubeling why -o json`."""
    try:
        obj = await reader.client.get(resource, namespace, name)
    except NotFound as error:
        where = f" in the namespace {namespace}" if resource.namespaced else ""
        raise NotFound(f"{error.message}{where}; if it was deleted, its history may say by whom") from None
    finding = await _EXPLAINERS.get(resource.qualified_name, _why_any)(reader, obj)
    if is_terminating(obj):
        if resource.qualified_name not in ("pods", "namespaces"):
            finding = Finding(f"{title_of(obj)} is being deleted.", finding.causes)
        finding.causes += await finalizers_of(reader, obj)
    timed = resource.qualified_name == "pods" and finding.healthy
    return {
        "object": title_of(obj),
        "healthy": finding.healthy,
        "summary": finding.text,
        "causes": [asdict(cause) for cause in finding.causes],
        "timeline": await timeline_of(reader, obj) if timed else [],
        "unseen": reader.unseen,
    }


def lines_of(answer: Object) -> list[str]:
    def nested(causes: list[Object], indent: str) -> list[str]:
        return [
            line
            for each in causes
            for line in (indent + each["text"], *nested(each["causes"], indent + "  "))
        ]

    lines = [answer["summary"], *nested(answer["causes"], "  ")]
    for step in answer["timeline"]:
        took = f"{'+' if step['exact'] else '~'}{step['milliseconds']} ms"
        lines.append(f"  {took:>10}  {step['program']:<23}  {step['text']}")
    if answer["unseen"]:
        lines.append(f"There may be more: you are forbidden to read {', '.join(answer['unseen'])}.")
    return lines


async def _why_any(reader: Reader, obj: Object) -> Finding:
    """Any other kind has only the conventions: a phase, conditions and events. Its status may have any shape."""
    conditions = dig(obj, "status", "conditions")
    phase = dig(obj, "status", "phase")
    causes = [
        Finding(f"{each['type']} is {each.get('status')}.", told(each))
        for each in (conditions if isinstance(conditions, list) else ())
        if dig(each, "type") in _GOOD_CONDITIONS and each.get("status") != "True"
    ]
    healthy = not causes and phase not in ("Pending", "Failed", "Lost")
    events = await reader.events(obj)
    causes += told(await reader.warning(obj) or (events[-1] if events and not healthy else None))
    state = f"is {phase}" if phase else "reports no trouble" if healthy else "is in trouble"
    return Finding(f"{title_of(obj)} {state}.", causes, healthy)
