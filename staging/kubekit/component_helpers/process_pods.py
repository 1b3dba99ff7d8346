"""The mirror pods by which a lab shows its own programs, which are processes and not containers.

Each is bound to a host that has no Node. So no kubelet runs it, and it takes no node's room.
"""

from kubekit.apimachinery.objects import AnyObject, annotations_of, labels_of

NAMESPACE = "kube-system"
MIRROR = "kubernetes.io/config.mirror"
# A label, with the value "true".
PROCESS = "kubeling.io/process"
# An annotation: the name of its log file, in the API server's --process-log-dir.
LOG_FILE = "kubeling.io/log-file"


def is_process_pod(pod: AnyObject) -> bool:
    is_marked = labels_of(pod).get(PROCESS) == "true" and MIRROR in annotations_of(pod)
    return is_marked and pod["metadata"].get("namespace") == NAMESPACE
