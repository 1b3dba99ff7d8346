"""The one webhook of all the tests. An object says in its annotation `wish` what is to be done to it."""

import time

from kubekit.apimachinery.objects import Object

# The environment variable with the clientConfig of this webhook, if someone serves it already.
SERVED_AT = "CONFORMANCE_WEBHOOK"
SLOW_SECONDS = 3
_DENIED = {"allowed": False, "status": {"message": "the webhook says no"}}


def answer(request: Object) -> Object:
    if "desiredAPIVersion" in request:
        converted = [_converted(obj, request["desiredAPIVersion"]) for obj in request["objects"]]
        return {"convertedObjects": converted, "result": {"status": "Success"}}
    if request["operation"] == "CONNECT":
        return _DENIED
    obj = request.get("object") or request["oldObject"]
    match obj["metadata"].get("annotations", {}).get("wish"), request["operation"]:
        case ("deny", _) | ("stay", "DELETE"):
            return _DENIED
        case "slow", _:
            time.sleep(SLOW_SECONDS)
        case "mark", "CREATE" | "UPDATE":
            return _adding({"/metadata/annotations/marked": request["kind"]["version"]})
        case "fields", _:
            return _adding({"/spec/known": "added", "/spec/unknown": "added"})
        case "init", _:
            return _adding({"/spec/initContainers": [{"name": "added", "image": "localhost/busybox:lab"}]})
    return {"allowed": True}


def _adding(values: Object) -> Object:
    return {
        "allowed": True,
        "patch": [{"op": "add", "path": path, "value": value} for path, value in values.items()],
    }


def _converted(obj: Object, api_version: str) -> Object:
    """Version 1 has `spec.address`, as HOST:PORT. Version 2 has `spec.host` and `spec.port`."""
    spec = obj["spec"]
    if api_version.endswith("/v2") and "address" in spec:
        spec = dict(zip(("host", "port"), spec["address"].split(":"), strict=True))
    elif api_version.endswith("/v1") and "host" in spec:
        spec = {"address": f"{spec['host']}:{spec['port']}"}
    return obj | {"apiVersion": api_version, "spec": spec}
