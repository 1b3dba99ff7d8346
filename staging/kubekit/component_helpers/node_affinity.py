"""Whether a node is one that a pod, a volume or a DaemonSet asks for."""

from kubekit.api.core_v1 import Node, NodeSelector, NodeSelectorTerm, PodSpec
from kubekit.apimachinery.objects import dig, labels_of
from kubekit.apimachinery.selectors import Selector


def term_matches(term: NodeSelectorTerm, node: Node) -> bool:
    """An empty term matches no node."""
    labels = Selector.from_api({"matchExpressions": term.get("matchExpressions")})
    fields = Selector.from_api({"matchExpressions": term.get("matchFields")})
    name = {"metadata.name": node["metadata"]["name"]}
    return bool(labels or fields) and labels.matches(labels_of(node)) and fields.matches(name)


def node_selector_matches(selector: NodeSelector, node: Node) -> bool:
    return any(term_matches(term, node) for term in selector.get("nodeSelectorTerms") or ())


def required_affinity_matches(spec: PodSpec, node: Node) -> bool:
    """Both `nodeSelector` and the required node affinity."""
    if not spec.get("nodeSelector", {}).items() <= labels_of(node).items():
        return False
    required = dig(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    return required is None or node_selector_matches(required, node)
