"""Why a label selector matches no pod."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher

from kubekit.api.resources import DEPLOYMENTS, PODS, STATEFUL_SETS
from kubekit.apimachinery.objects import AnyObject, labels_of
from kubekit.apimachinery.selectors import NOTHING, Requirement, Selector
from kubeling.inside.reader import Reader, title_of
from kubeling.inside.why.findings import MOST_NAMED, Finding, kubectl, some


async def why_none_selected(reader: Reader, namespace: str, selector: Selector, field: str) -> Finding:
    if selector == NOTHING:
        return Finding("It has no selector.", fix=f"Set {field}.")
    if not selector:
        return Finding(
            f"There is no pod in {namespace}.", fix="Start the pods, or use the namespace that has them."
        )
    finding = Finding(f"No pod in {namespace} matches its selector {selector}.")
    workloads: list[AnyObject] = [
        *(await reader.select(DEPLOYMENTS, namespace) or ()),
        *(await reader.select(STATEFUL_SETS, namespace) or ()),
    ]
    for workload in workloads:
        if selector.matches(workload["spec"]["template"].get("metadata", {}).get("labels") or {}):
            title = title_of(workload)
            if workload["spec"]["replicas"]:
                fix = f"Ask `kubeling why {title} -n {namespace}`, and mend what it finds."
                return finding.add([Finding(f"The pods of {title} would, but it has none.", fix=fix)])
            fix = f"Run {kubectl(namespace, 'scale', title, '--replicas=1')}."
            return finding.add([Finding(f"The pods of {title} would, but it is scaled to 0.", fix=fix)])
    pods = await reader.select(PODS, namespace) or []
    finding.causes += near_misses(selector, pods)
    if elsewhere := await reader.names(PODS, "", labels=str(selector)):
        namespaces = some(sorted({each for each, _ in elsewhere}))
        finding.causes.append(Finding(f"Pods in {namespaces} match, but this selector does not look there."))
    finding.fix = f"Change {field}, or the pods' labels, so that they agree."
    if meant := _meant(selector, pods):
        finding.fix = f"Change {field} to {meant}, or change the pods' labels."
    return finding


def near_misses(selector: Selector, objects: Iterable[AnyObject]) -> list[Finding]:
    """Those that come closest, and how their labels differ."""
    groups: dict[tuple[int, float, str], list[str]] = defaultdict(list)
    for obj in objects:
        labels = labels_of(obj)
        wrong = [term for term in selector.requirements if not term.matches(labels)]
        differences = "; ".join(
            f"has {term.key}={labels[term.key]}, not {term}" if term.key in labels else f"lacks {term}"
            for term in wrong
        )
        likeness = sum(_likeness(term, labels) for term in wrong)
        groups[len(wrong), -likeness, differences].append(obj["metadata"]["name"])
    fewest = min(groups, default=(0,))[0]
    closest = [rank for rank in sorted(groups) if rank[0] == fewest]
    # Beside a likely slip, pods that have nothing in common with the selector are only noise.
    likely = [rank for rank in closest if -rank[1] >= 0.6]
    return [Finding(f"{some(groups[rank])}: {rank[2]}") for rank in (likely or closest)[:MOST_NAMED]]


def _meant(selector: Selector, pods: Iterable[AnyObject]) -> str:
    """The selector with its slip mended, if one pod's labels come close enough."""
    best = 0.6, ""
    for pod in pods:
        labels = labels_of(pod)
        wrong = [term for term in selector.requirements if not term.matches(labels)]
        if len(wrong) == 1 and (likeness := _likeness(wrong[0], labels)) >= best[0]:
            key = wrong[0].key
            if key not in labels:
                key = next(other for other, value in labels.items() if value in wrong[0].values)
            right = [term for term in selector.requirements if term not in wrong]
            best = likeness, str(Selector((*right, Requirement(key, "In", (labels[key],)))))
    return best[1]


def _likeness(term: Requirement, labels: Mapping[str, str]) -> float:
    """From 0 to 1. A slip may be in the value, or in the key."""
    if term.operator != "In":
        return 0
    if term.key in labels:
        value = labels[term.key].lower()
        return max(
            (SequenceMatcher(None, wanted.lower(), value).ratio() for wanted in term.values), default=0
        )
    return float(any(wanted in labels.values() for wanted in term.values))
