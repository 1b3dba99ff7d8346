"""The labels and annotations by which hollow nodes, and the pods on them, are told what to do."""

from typing import TypedDict

from kubekit.apimachinery.objects import AnyObject, labels_of

# On a Node: `hollow-nodes` runs a kubelet for each one that has this label with the value "true".
SIMULATED = "kubeling.io/simulated"
# On such a Node: "running", "stopped" or "partitioned", as it is wanted and as it has been carried out.
WANTED_STATE = "kubeling.io/wanted-state"
STATE = "kubeling.io/state"

# The scheme of the container IDs of their pods.
RUNTIME_NAME = "hollow"

# On a pod: its containers exit with this code, once they have run for that duration.
EXIT_CODE = "kubeling.io/exit-code"
EXIT_AFTER = "kubeling.io/exit-after"
# On a pod: "startup", "liveness" or "readiness". All other probes pass.
FAILING_PROBE = "kubeling.io/failing-probe"

# On a ConfigMap in kube-system, with the value "true": it gives such annotations to pods that lack them. Its key
# `script` is a `PodScript` in JSON.
POD_SCRIPT = "kubeling.io/pod-script"
POD_SCRIPTS_NAMESPACE = "kube-system"


class PodScript(TypedDict):
    # Which containers it is for. Empty means any. The image is a pattern with `*`, and may lack the tag.
    namespace: str
    labels: str
    image: str
    annotations: dict[str, str]


def is_hollow(node: AnyObject) -> bool:
    return labels_of(node).get(SIMULATED) == "true"


def kubelet_labels(node_name: str, architecture: str) -> dict[str, str]:
    """Those with which a real kubelet registers its Node."""
    platform = {"kubernetes.io/os": "linux", "kubernetes.io/arch": architecture}
    older_names = {f"beta.{key}": value for key, value in platform.items()}
    return {"kubernetes.io/hostname": node_name} | platform | older_names
