"""The little that the page needs of each object. A summary that stays the same costs the page nothing."""

import textwrap
from typing import Any

from kubekit.api.core_v1 import Node, Pod, Service
from kubekit.api.networking_v1 import Ingress, NetworkPolicy
from kubekit.apimachinery.objects import (
    AnyObject,
    Object,
    annotations_of,
    controller_of,
    has_condition,
    labels_of,
)
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.hollow import is_hollow
from kubekit.component_helpers.network_policy import Block, PodGroup, Rule, read_policy
from kubekit.component_helpers.pod_resources import pod_requests
from kubekit.component_helpers.pods import is_finished
from kubekit.component_helpers.process_pods import is_process_pod
from kubeling.inside.history import Change
from kubeling.inside.reader import namespace_of
from kubeling.inside.why.pods import state_of

_DIFF_LINES = 6
_REVISION_LABEL = "controller-revision-hash"


def amounts(resources: Object) -> dict[str, int]:
    """CPU in thousandths of a core, and memory in bytes."""
    cpu, memory = (Quantity.parse(resources.get(name, "0")) for name in ("cpu", "memory"))
    return {"cpu": cpu.millis, "memory": memory.value}


def reference(obj: Any) -> Object:
    return {"kind": obj["kind"].lower(), "namespace": namespace_of(obj), "name": obj["metadata"]["name"]}


def _identity(obj: AnyObject) -> Object:
    owner = controller_of(obj)
    return reference(obj) | {
        "labels": labels_of(obj),
        "uid": obj["metadata"].get("uid"),
        "owner": owner and {"kind": owner["kind"].lower(), "name": owner["name"], "uid": owner["uid"]},
    }


def of_node(node: Node) -> Object:
    return _identity(node) | {
        "ready": has_condition(node, "Ready"),
        "simulated": is_hollow(node),
        "taints": sorted({taint["key"] for taint in node.get("spec", {}).get("taints", ())}),
        "allocatable": amounts(node.get("status", {}).get("allocatable", {})),
    }


def of_pod(pod: Pod) -> Object:
    requests = {} if is_finished(pod) else pod_requests(pod["spec"])
    return _identity(pod) | {
        "node": pod["spec"].get("nodeName", ""),
        "program": is_process_pod(pod),
        "state": state_of(pod),
        "phase": pod.get("status", {}).get("phase", ""),
        "requests": amounts({name: str(amount) for name, amount in requests.items()}),
    }


def of_service(service: Service) -> Object:
    spec = service["spec"]
    return _identity(service) | {
        "address": spec.get("externalName") or spec.get("clusterIP", "").replace("None", "headless"),
        "ports": sorted({port["port"] for port in spec.get("ports", ())}),
        "alias": spec.get("type") == "ExternalName",
    }


def of_workload(workload: Object) -> Object:
    """Its figures are those of its status, as `kubectl get` shows them."""
    spec = workload["spec"]
    status = workload.get("status", {})
    if workload["kind"] == "Job":
        return _identity(workload) | _progress_of_job(workload)
    if workload["kind"] == "DaemonSet":
        wanted = status.get("desiredNumberScheduled", 0)
        ready = status.get("numberReady", 0)
        updated = status.get("updatedNumberScheduled", 0)
    else:
        wanted = spec["replicas"]
        ready = status.get("readyReplicas", 0)
        updated = status.get("updatedReplicas", 0)
    seen = status.get("observedGeneration") == workload["metadata"].get("generation")
    state = (
        "Ready" if seen and ready == updated == wanted == status.get("replicas", wanted) else "Progressing"
    )
    if has_condition(workload, "Progressing", "False") or has_condition(workload, "ReplicaFailure"):
        state = "Stuck"
    facts = [f"{updated} up to date", *(["paused"] if spec.get("paused") else [])]
    return _identity(workload) | {"progress": f"{ready} of {wanted} ready", "state": state, "facts": facts}


def _progress_of_job(job: Object) -> Object:
    status = job.get("status", {})
    state = next(
        (each for each in ("Complete", "Failed", "Suspended") if has_condition(job, each)), "Running"
    )
    facts = [f"{status[count]} {count}" for count in ("active", "failed") if status.get(count)]
    progress = f"{status.get('succeeded', 0)} of {job['spec'].get('completions', 1)} done"
    return {"progress": progress, "state": state, "facts": [state.lower(), *facts]}


def of_edit(edit: Change) -> Object:
    """Only the first changed lines, moved to the left, since a card is narrow."""
    changed = [line for line in edit["diff"] if line[0] != " "]
    shown = changed[:_DIFF_LINES]
    texts = textwrap.dedent("\n".join(line[1:] for line in shown)).split("\n")
    lines = [f"{line[0]} {text}" for line, text in zip(shown, texts, strict=False)]
    return {**edit, "diff": lines, "more": len(changed) - len(shown)}


def of_replica_set(replica_set: Object) -> Object:
    number = annotations_of(replica_set).get("deployment.kubernetes.io/revision", "")
    return _identity(replica_set) | {
        "number": int(number) if number.isdecimal() and len(number) < 16 else 0,
        "images": _images_of(replica_set),
    }


def of_controller_revision(revision: Object) -> Object:
    """A StatefulSet's pods carry their revision's name in a label, and a DaemonSet's only its hash."""
    hashes = [revision["metadata"]["name"], *filter(None, [labels_of(revision).get(_REVISION_LABEL)])]
    return _identity(revision) | {
        "number": revision["revision"],
        "images": _images_of(revision.get("data")),
        "hashes": hashes,
    }


def _images_of(holder: Any) -> list[str]:
    """A ControllerRevision's data may be anything."""
    try:
        return [str(container["image"]) for container in holder["spec"]["template"]["spec"]["containers"]]
    except (KeyError, TypeError):
        return []


def of_ingress(ingress: Ingress) -> Object:
    spec = ingress["spec"]
    backends = [
        (rule.get("host", "*") + path.get("path", ""), path["backend"])
        for rule in spec.get("rules", ())
        for path in rule.get("http", {}).get("paths", ())
    ]
    if "defaultBackend" in spec:
        backends.append(("anything else", spec["defaultBackend"]))
    routes = []
    for match, backend in backends:
        service = backend.get("service", {})
        port = service.get("port", {})
        routes.append(
            {"match": match, "service": service.get("name"), "port": port.get("name") or port.get("number")}
        )
    balancers = ingress.get("status", {}).get("loadBalancer", {}).get("ingress") or ()
    addresses = [each.get("ip") or each.get("hostname", "") for each in balancers]
    return _identity(ingress) | {
        "class": spec.get("ingressClassName", ""),
        "addresses": addresses,
        "routes": routes,
    }


def of_policy(policy: NetworkPolicy) -> Object:
    read = read_policy(policy)
    sentences = []
    for direction, rules in read.rules.items():
        word = "from" if direction == "Ingress" else "to"
        sentences += [f"Allows {direction.lower()} {word} {_written(rule)}" for rule in rules]
        if not rules:
            sentences.append(f"Allows no {direction.lower()}")
    terms = [term._asdict() for term in read.selected.pods.requirements]
    return _identity(policy) | {"selector": str(read.selected.pods), "terms": terms, "rules": sentences}


def _written(rule: Rule) -> str:
    ports = [
        f"{each.name or (each.first if each.first == each.last else f'{each.first}-{each.last}')}/{each.protocol}"
        for each in rule.ports
    ]
    return (" or ".join(map(_peer, rule.peers)) or "anyone") + (f", on {', '.join(ports)}" if ports else "")


def _peer(peer: PodGroup | Block) -> str:
    if isinstance(peer, Block):
        return " except ".join(map(str, (peer.network, *peer.exceptions)))
    pods = str(peer.pods) or "all pods"
    if isinstance(peer.namespaces, str):
        return pods
    return f"{pods} in namespaces with {peer.namespaces}" if peer.namespaces else f"{pods} in any namespace"
