"""The objects that a fault run starts with. Its containers report to a folder that all nodes share."""

from pathlib import Path

from kubeling.lab.hosts.images import BUSYBOX

from .history import Object

NAMESPACE = "chaos"
REGISTER_NAMES = ("a", "b", "c")
SECRET_QUOTA = 3
NODE_COUNT = 2
_REPORT_START = 'echo "$NAME $UID" >>/shared/starts'
_IDLE = "trap exit TERM; sleep 86400 & wait"
_SERVE = f'mkdir -p /www; echo "$NAME" >/www/index.html; httpd -h /www; {_IDLE}'
# It ignores SIGTERM, and so runs for the whole of its grace period.
_REPORT_LIFE = 'while :; do echo "$NAME $UID" >>/shared/life; usleep 500000; done'


def leaving_after(seconds: int) -> list[dict[str, object]]:
    """The tolerations of a pod that is evicted so soon after its node has failed."""
    return [
        {
            "key": f"node.kubernetes.io/{state}",
            "operator": "Exists",
            "effect": "NoExecute",
            "tolerationSeconds": seconds,
        }
        for state in ("not-ready", "unreachable")
    ]


def manifest(api_version: str, kind: str, name: str, **content: object) -> Object:
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"namespace": NAMESPACE, "name": name},
        **content,
    }


def _template(app: str, script: str, shared: Path, millis: int = 0, **spec: object) -> Object:
    container = {
        "name": "main",
        "image": BUSYBOX,
        "command": ["sh", "-c", f"{_REPORT_START}; {script}"],
        "env": [
            {"name": name.upper(), "valueFrom": {"fieldRef": {"fieldPath": f"metadata.{name}"}}}
            for name in ("name", "uid")
        ],
        "resources": {"requests": {"cpu": f"{millis}m"}} if millis else {},
        "volumeMounts": [{"name": "shared", "mountPath": "/shared"}],
    }
    volumes = [{"name": "shared", "hostPath": {"path": str(shared)}}]
    return {
        "metadata": {"labels": {"app": app}},
        "spec": {"containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 2, **spec},
    }


def first_objects(shared: Path, node_millis: int) -> list[Object]:
    def workload(kind: str, name: str, template: Object, **spec: object) -> Object:
        selector = {"matchLabels": {"app": name}}
        return manifest("apps/v1", kind, name, spec={"selector": selector, "template": template, **spec})

    registers = [
        manifest("v1", "ConfigMap", name, data={"count": "0", "token": "first"}) for name in REGISTER_NAMES
    ]
    for register in registers:
        register["metadata"]["labels"] = {"register": "true"}
    return [
        *registers,
        manifest("v1", "ResourceQuota", "quota", spec={"hard": {"secrets": str(SECRET_QUOTA)}}),
        manifest("v1", "Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}),
        # Two of these fill a node.
        workload(
            "Deployment",
            "web",
            _template("web", _SERVE, shared, node_millis * 2 // 5, tolerations=leaving_after(0)),
            replicas=2,
        ),
        workload(
            "StatefulSet",
            "db",
            _template("db", _REPORT_LIFE, shared, tolerations=leaving_after(0)),
            replicas=2,
        ),
        # Nothing touches these, so they meet every fault.
        workload("DaemonSet", "witness", _template("witness", _IDLE, shared)),
    ]


def job(name: str, shared: Path) -> Object:
    template = _template("job", f'sleep 1; echo "{name} $NAME" >>/shared/jobs', shared, restartPolicy="Never")
    return manifest("batch/v1", "Job", name, spec={"completions": 3, "parallelism": 2, "template": template})
