from kubekit.apimachinery.objects import has_condition, is_terminating
from tests.manifests import pod_spec

APP = {"app": "web"}
NEVER_READY = {"kubeling.io/failing-probe": "readiness"}
PROBED = {"readinessProbe": {"exec": {"command": ["true"]}}}


def template(version="1", ready=True, main=None, **fields):
    metadata = {"labels": {**APP, "version": version}, "annotations": {} if ready else NEVER_READY}
    return {"metadata": metadata, "spec": pod_spec(main=main if ready else PROBED, **fields)}


def manifest(api_version, kind, name="web", **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def workload(kind, pod=None, **spec):
    return manifest("apps/v1", kind, selector={"matchLabels": APP}, template=pod or template(), **spec)


def names(objects):
    return sorted(each["metadata"]["name"] for each in objects)


def uids(objects):
    return {each["metadata"]["uid"] for each in objects}


def version_of(pod):
    return pod["metadata"]["labels"]["version"]


def is_serving(pod):
    return has_condition(pod, "Ready") and not is_terminating(pod)


def serving(count, version="1"):
    return lambda pods: len(pods) == count and all(is_serving(p) and version_of(p) == version for p in pods)


def reports(**status):
    return lambda obj: status.items() <= obj["status"].items()


def roll(ns, kind, version):
    ns.patch(kind, "web", {"spec": {"template": {"metadata": {"labels": {"version": version}}}}})


def pod_history(ns, action, until):
    """The list of pods after each change, from before `action` until `until` holds."""
    states = []

    def record(pods):
        states.append(pods)
        if len(states) == 1:
            action()
            return False
        return until(pods)

    ns.wait_all("pods", record)
    return states


def wait_for_event(ns, reason):
    return ns.wait_all("events", bool, fields=f"reason={reason}")[0]
