"""The suites ask for public images, and the labs can reach no registry. A webhook gives each pod busybox instead."""

import contextlib
import subprocess
from collections.abc import Iterator

from kubekit.apimachinery.objects import Object
from kubeling.lab.hosts.images import BUSYBOX
from kubeling.testing import Cluster

_PAGES = "/usr/share/nginx/html"
_WELCOME = "<h1>Welcome to nginx!</h1>"
_AS_NGINX = (
    f"mkdir -p {_PAGES}; echo '{_WELCOME}' >{_PAGES}/index.html; trap exit TERM; httpd -f -h {_PAGES} & wait"
)
_AS_PAUSE = "trap exit TERM; sleep 100000 & wait"
# For the image `python`, the node lends its own.
_NODES_FOLDERS = ("usr", "lib", "lib64")


@contextlib.contextmanager
def images_replaced(cluster: Cluster) -> Iterator[None]:
    # Some tests read a pod back and expect this name, so the image takes it.
    tag = "ctr", "-n", "k8s.io", "images", "tag", BUSYBOX, "docker.io/library/busybox:latest"
    for node in cluster.list("nodes"):
        subprocess.run(
            cluster.command_on(node["metadata"]["name"], *tag), check=True, stdout=subprocess.DEVNULL
        )
    with cluster.webhook(_replace_images) as address:
        webhook = {
            "name": "stand-ins.kubeling.test",
            "clientConfig": address.client_config(),
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
            ],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        typed = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        cluster.create(typed | {"metadata": {"name": "stand-ins"}, "webhooks": [webhook]})
        # The suites also count on a pod in kube-system, and lightkube's on how its name begins.
        name = "metrics-server-stand-in"
        spec = {"containers": [{"name": "main", "image": BUSYBOX, "command": ["sh", "-c", _AS_PAUSE]}]}
        system = cluster.within("kube-system")
        system.wait("serviceaccounts", "default")
        system.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
        system.wait("pods", name, "Ready")
        yield


def _replace_images(request: Object) -> Object:
    spec = request["object"]["spec"]
    # The suites' shells ignore SIGTERM, and would each be waited for.
    spec["terminationGracePeriodSeconds"] = 1
    for container in spec.get("containers") or ():
        asked = container.get("image", "")
        container |= {"image": "busybox", "imagePullPolicy": "Never"}
        if asked == "python":
            container["command"][0] = "/usr/bin/python3"
            for name in _NODES_FOLDERS:
                spec["volumes"].append({"name": name, "hostPath": {"path": f"/{name}"}})
                container["volumeMounts"].append({"name": name, "mountPath": f"/{name}", "readOnly": True})
        elif "command" not in container and "args" not in container:
            container["command"] = ["sh", "-c", _AS_NGINX if "nginx" in asked else _AS_PAUSE]
    return {"allowed": True, "patch": [{"op": "replace", "path": "/spec", "value": spec}]}
