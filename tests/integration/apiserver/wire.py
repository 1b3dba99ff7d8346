"""The API as plain HTTP, for tests that care about codes, headers and bytes."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
from tests import manifests

from kubekit.api.schema import facts
from kubekit.client.config import load_kubeconfig

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
JSON_PATCH = "application/json-patch+json"
APPLY = "application/apply-patch+yaml"
TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}


def administrator(kubeconfig):
    config = load_kubeconfig(kubeconfig)
    return httpx.Client(base_url=config.server, verify=config.tls_context(), timeout=30, trust_env=False)


class Wire:
    """A `target` is `PLURAL[.VERSION.GROUP][/NAME[/SUBRESOURCE]]`. Keyword arguments are query parameters."""

    def __init__(self, http, namespace):
        self.http, self.namespace = http, namespace

    def url(self, target):
        resource, slash, rest = target.partition("/")
        row = next(
            r
            for r in facts()["resources"]
            if resource in (r["plural"], "{plural}.{version}.{group}".format(**r))
        )
        root = f"/apis/{row['group']}/{row['version']}" if row["group"] else "/api/v1"
        scope = f"/namespaces/{self.namespace}" if row["namespaced"] else ""
        return f"{root}{scope}/{row['plural']}{slash}{rest}"

    def get(self, target, headers=None, **query):
        return self.http.get(self.url(target), params=query, headers=headers)

    def post(self, target, body, **query):
        return self.http.post(self.url(target), json=body, params=query)

    def put(self, target, body, **query):
        return self.http.put(self.url(target), json=body, params=query)

    def patch(self, target, body, content_type=MERGE, **query):
        headers = {"Content-Type": content_type}
        return self.http.patch(self.url(target), content=json.dumps(body), headers=headers, params=query)

    def apply(self, target, body, manager, **query):
        return self.patch(target, body, APPLY, fieldManager=manager, **query)

    def delete(self, target, options=None, **query):
        return self.http.request("DELETE", self.url(target), json=options, params=query)

    def watch(self, target, count, **query):
        """The first events of a watch; fewer if it ends."""
        with self.http.stream(
            "GET", self.url(target), params={"watch": 1, "timeoutSeconds": 20, **query}
        ) as response:
            assert response.status_code == 200, response.read()
            return [json.loads(line) for _, line in zip(range(count), response.iter_lines(), strict=False)]


def ok(response):
    assert response.is_success, response.text[:1000]
    return response.json()


def refused(response, code):
    assert response.status_code == code, response.text[:1000]
    status = response.json()
    assert (status["kind"], status["code"]) == ("Status", code)
    return status


def faulty_fields(response):
    return {cause["field"] for cause in refused(response, 422)["details"]["causes"]}


def names(listing):
    return [item["metadata"]["name"] for item in listing["items"]]


def at_once(function, count):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, range(count)))


def named(name="x", **fields):
    return {"metadata": {"name": name}, **fields}


def idle_pod(name="x", **fields):
    """No scheduler touches it."""
    return manifests.pod(name, schedulerName="nobody", **fields)


def service(name="x", **spec):
    return manifests.core("Service", name, spec={"ports": [{"port": 80}], **spec})


def workload(kind="Deployment", pod=None, **spec):
    body = manifests.deployment("x", manifests.pod_spec(schedulerName="nobody", **pod or {}), replicas=0)
    if kind == "DaemonSet":
        del body["spec"]["replicas"]
        body["spec"]["template"]["spec"]["nodeSelector"] = {"no": "where"}
    return body | {"kind": kind, "spec": body["spec"] | spec}


def job(pod=None, **spec):
    template = {"spec": manifests.pod_spec(**{"restartPolicy": "Never", **(pod or {})})}
    return named(spec={"suspend": True, "template": template, **spec})


def claim(name="x", size="1Gi", **spec):
    return named(
        name, spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **spec}
    )
