"""The way in: chooses the explanation by the object's kind."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import asdict
from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import NODES
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object, is_terminating
from kubekit.component_helpers.process_pods import is_process_pod
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why import drains, ingresses, roles, routes, storage, workloads
from kubeling.inside.why.autoscalers import why_autoscaler
from kubeling.inside.why.deletion import finalizers_of, why_namespace
from kubeling.inside.why.findings import Finding, closest, kubectl, some
from kubeling.inside.why.other_kinds import why_any, why_quota, why_signing_request, why_webhooks
from kubeling.inside.why.pods import why_pod
from kubeling.inside.why.policies import why_policy
from kubeling.inside.why.references import missing, namespaces_with
from kubeling.inside.why.services import why_endpoints, why_service
from kubeling.inside.why.timeline import timeline_of

_EXPLAINERS: dict[str, Callable[[Reader, Any], Awaitable[Finding]]] = {
    "pods": why_pod,
    "nodes": drains.why_node,
    "services": why_service,
    "endpoints": why_endpoints,
    "endpointslices.discovery.k8s.io": why_endpoints,
    "mutatingwebhookconfigurations.admissionregistration.k8s.io": why_webhooks,
    "validatingwebhookconfigurations.admissionregistration.k8s.io": why_webhooks,
    "certificatesigningrequests.certificates.k8s.io": why_signing_request,
    "namespaces": why_namespace,
    "resourcequotas": why_quota,
    "persistentvolumeclaims": storage.why_claim,
    "persistentvolumes": storage.why_volume,
    "replicationcontrollers": workloads.why_replicas,
    "replicasets.apps": workloads.why_replicas,
    "statefulsets.apps": workloads.why_replicas,
    "deployments.apps": workloads.why_deployment,
    "daemonsets.apps": workloads.why_daemon_set,
    "jobs.batch": workloads.why_job,
    "cronjobs.batch": workloads.why_cron_job,
    "horizontalpodautoscalers.autoscaling": why_autoscaler,
    "poddisruptionbudgets.policy": drains.why_budget,
    "networkpolicies.networking.k8s.io": why_policy,
    "ingresses.networking.k8s.io": ingresses.why_ingress,
    "gateways.gateway.networking.k8s.io": routes.why_gateway,
    "httproutes.gateway.networking.k8s.io": routes.why_route,
    "grpcroutes.gateway.networking.k8s.io": routes.why_route,
    "roles.rbac.authorization.k8s.io": roles.why_role,
    "clusterroles.rbac.authorization.k8s.io": roles.why_role,
    "rolebindings.rbac.authorization.k8s.io": roles.why_binding,
    "clusterrolebindings.rbac.authorization.k8s.io": roles.why_binding,
}


async def why(reader: Reader, resource: Resource[Any], namespace: str, name: str) -> Object:
    """The answer of `kubeling why -o json`."""
    obj = await fetch(reader, resource, namespace, name)
    finding = await explain(reader, resource, obj)
    timed = resource.qualified_name == "pods" and finding.healthy and not is_process_pod(obj)
    timeline = await timeline_of(reader, obj) if timed else []
    return answer_of(reader, title_of(obj), finding) | {"timeline": timeline}


async def fetch(reader: Reader, resource: Resource[Any], namespace: str, name: str) -> Any:
    """Raises NotFound, which says what may have been meant."""
    try:
        return await reader.client.get(resource, namespace, name)
    except NotFound as error:
        message = error.message + (f" in the namespace {namespace}" if resource.namespaced else "")
    if deletion := await _deletion_of(reader, resource, namespace, name):
        raise NotFound(f"{message}; {deletion}")
    names = [each for _, each in await reader.names(resource, namespace)]
    if elsewhere := await namespaces_with(reader, resource, name):
        raise NotFound(f"{message}; there is one in {some(elsewhere)}, which -n chooses")
    if meant := some(each for each in names if each.startswith(f"{name}-")) or closest(name, names):
        raise NotFound(f"{message}; did you mean {meant}?")
    raise NotFound(message)


async def _deletion_of(reader: Reader, resource: Resource[Any], namespace: str, name: str) -> str:
    history = await reader.view(resource, {"metadata": {"namespace": namespace, "name": name}}, "history")
    if not history or not history["changes"]:
        return ""
    *earlier, last = history["changes"]
    text = f"it was deleted at {last['time'][:19]}Z by {last['user'] or 'an unknown user'}"
    if resource.qualified_name == "pods" and earlier and (pod := earlier[-1]["object"]):
        # The cluster deletes a pod whose node does not exist, so that mistake removes its own trace.
        for absent in await missing(reader, NODES, "", pod["spec"].get("nodeName", ""), "spec.nodeName"):
            text += f". {absent.text} {absent.fix}"
    return text


async def explain(reader: Reader, resource: Resource[Any], obj: Object) -> Finding:
    finding = await _EXPLAINERS.get(resource.qualified_name, why_any)(reader, obj)
    if is_terminating(obj):
        if resource.qualified_name not in ("pods", "namespaces"):
            finding = Finding(f"{title_of(obj)} is being deleted.", finding.causes)
        finding.causes += await finalizers_of(reader, obj)
    if not finding.healthy and not _has_fix(finding):
        describe = kubectl(namespace_of(obj), "describe", title_of(obj))
        finding.fix = f"No cause is known, and it may only need a moment. Ask again, or see {describe}."
    return finding


def answer_of(reader: Reader, subject: str, finding: Finding) -> Object:
    return {
        "object": subject,
        "healthy": finding.healthy,
        "summary": finding.text,
        "causes": [asdict(cause) for cause in finding.causes],
        "fix": finding.fix,
        "timeline": [],
        "unseen": sorted(reader.unseen),
    }


def lines_of(answer: Object) -> list[str]:
    lines = list(_nested(answer | {"text": answer["summary"]}, ""))
    for step in answer["timeline"]:
        took = f"{'+' if step['exact'] else '~'}{step['milliseconds']} ms"
        lines.append(f"  {took:>10}  {step['program']:<23}  {step['text']}")
    if answer["unseen"]:
        lines.append(f"There may be more: you are forbidden to read {', '.join(answer['unseen'])}.")
    return lines


def _nested(finding: Object, indent: str) -> Iterator[str]:
    yield indent + finding["text"]
    for cause in finding["causes"]:
        yield from _nested(cause, indent + "  ")
    if finding["fix"]:
        yield f"{indent}  Fix: {finding['fix']}"


def _has_fix(finding: Finding) -> bool:
    return bool(finding.fix) or any(map(_has_fix, finding.causes))
