"""Builders for the objects that the tests need."""

from kubekit.apimachinery.objects import Object

IMAGE = "localhost/busybox:lab"
IDLE = "trap exit TERM; sleep 100000 & wait"
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
TEXT = {"type": "string"}
# With these volumes, a pod can run /usr/bin/python3, for what busybox cannot do.
NODES_PYTHON = {name: {"hostPath": {"path": f"/{name}"}} for name in ("usr", "lib", "lib64")}


def serving(*ports: int) -> str:
    """A script that answers HTTP requests for / with the pod's host name."""
    servers = "".join(f"httpd -p {port} -h /tmp; " for port in ports)
    return f"hostname >/tmp/index.html; {servers}{IDLE}"


def manifest(
    typed: str, name: str, labels: Object | None = None, annotations: Object | None = None, **fields: object
) -> Object:
    """`typed` is such as "apps/v1/Deployment", or only the kind in the core group."""
    api_version, _, kind = typed.rpartition("/")
    metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
    return {"apiVersion": api_version or "v1", "kind": kind, "metadata": metadata, **fields}


def container(name: str = "main", script: str = IDLE, **fields: object) -> Object:
    return {"name": name, "image": IMAGE, "command": ["sh", "-c", script], **fields}


def pod_spec(script: str = IDLE, main: Object | None = None, **fields: object) -> Object:
    """`main` has more fields for the one container."""
    return {
        "terminationGracePeriodSeconds": 1,
        "containers": [container(script=script) | (main or {})],
        **fields,
    }


def pod(
    name: str,
    script: str = IDLE,
    main: Object | None = None,
    labels: Object | None = None,
    annotations: Object | None = None,
    **fields: object,
) -> Object:
    return manifest("Pod", name, labels, annotations, spec=pod_spec(script, main, **fields))


def unplaced_spec(**fields: object) -> Object:
    """Of a pod that no node takes, for tests that need only the object."""
    return pod_spec(nodeSelector={"no": "where"}) | fields


def workload(kind: str, name: str = "web", spec: Object | None = None, **fields: object) -> Object:
    """Its pods have the label `app=NAME`."""
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": spec or pod_spec()}
    if kind == "ReplicationController":
        return manifest(kind, name, spec={"selector": labels, "template": template, **fields})
    return manifest(
        f"apps/v1/{kind}", name, spec={"selector": {"matchLabels": labels}, "template": template, **fields}
    )


def job(name: str, script: str, restart: str = "Never", **fields: object) -> Object:
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(script, restartPolicy=restart)}
    return manifest("batch/v1/Job", name, spec={"template": template, **fields})


def cron_job(name: str, **fields: object) -> Object:
    """Every minute it starts a Job that never ends."""
    spec = {"schedule": "* * * * *", "jobTemplate": {"spec": job(name, IDLE)["spec"]}, **fields}
    return manifest("batch/v1/CronJob", name, spec=spec)


def service(name: str = "web", **fields: object) -> Object:
    spec = {"selector": {"app": name}, "ports": [{"name": "http", "port": 80, "targetPort": 8080}], **fields}
    return manifest("Service", name, spec=spec)


def struct(**properties: Object) -> Object:
    return {"type": "object", "properties": properties}


def version(name: str = "v1", schema: Object = ANYTHING, **fields: object) -> Object:
    return {
        "name": name,
        "served": True,
        "storage": name == "v1",
        "schema": {"openAPIV3Schema": schema},
        **fields,
    }


def definition(group: str, *versions: Object, kind: str = "Widget", **fields: object) -> Object:
    plural = f"{kind.lower()}s"
    spec = {"group": group, "scope": "Namespaced", "names": {"plural": plural, "kind": kind}, **fields}
    spec["versions"] = list(versions) or [version()]
    return manifest("apiextensions.k8s.io/v1/CustomResourceDefinition", f"{plural}.{group}", spec=spec)


def mounted(**sources: Object) -> Object:
    """Arguments for `pod`, by which each of these volumes appears at /NAME."""
    mounts = [
        {"name": name, "mountPath": f"/{name}", "readOnly": "hostPath" in sources[name]} for name in sources
    ]
    return {
        "main": {"volumeMounts": mounts},
        "volumes": [{"name": name, **source} for name, source in sources.items()],
    }


def field(path: str) -> Object:
    return {"fieldRef": {"fieldPath": path}}


def amount(resource: str, divisor: str, container_name: str = "main") -> Object:
    return {"resourceFieldRef": {"containerName": container_name, "resource": resource, "divisor": divisor}}
