"""A small operator that is sound, unless it is started with the name of a bug.

For each Database it keeps a password, a claim, settings and a Deployment. It needs only PyYAML.

    python database_operator.py [BUG]

Each bug is one that real operators have had, and none of them shows in an ordinary test.
"""

import base64
import http.client
import json
import os
import secrets
import ssl
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

BUGS = {
    "half-done": "It takes the password for a sign that all else has been made too.",
    "blind-retry": "It repeats a create that may have happened, under a generated name.",
    "no-retry": "After a refusal it waits for the next event, which may never come.",
    "edge-triggered": "It cleans up when it hears of a deletion, and at no other time.",
    "trusts-cache": "It deletes a claim by name, on the word of a list that may be old.",
    "busy-status": "It writes the time into the status, which wakes it again.",
}
BUG = sys.argv[1] if len(sys.argv) > 1 else ""
FINALIZER = "example.com/delete-data"
OWNER = "example.com/database"

Object = dict[str, Any]


class Refused(Exception):
    def __init__(self, code: int) -> None:
        self.code = code


FAILURES = (Refused, OSError, http.client.HTTPException)


class Api:
    """The least that will do as a client."""

    def __init__(self) -> None:
        config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
        cluster = config["clusters"][0]["cluster"]
        user = config["users"][0]["user"]
        self.namespace = config["contexts"][0]["context"].get("namespace", "default")
        self._address = urlsplit(cluster["server"]).netloc
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self._tls = ssl.create_default_context(cadata=authority)
        with tempfile.NamedTemporaryFile() as pair:
            pair.write(base64.b64decode(user["client-certificate-data"]))
            pair.write(base64.b64decode(user["client-key-data"]))
            pair.flush()
            self._tls.load_cert_chain(pair.name)

    def open(self, method: str, path: str, body: object = None) -> http.client.HTTPResponse:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection = http.client.HTTPSConnection(self._address, context=self._tls)
        connection.request(method, path, body and json.dumps(body), {"content-type": kind})
        response = connection.getresponse()
        if response.status >= 400:
            raise Refused(response.status)
        return response

    def call(self, method: str, path: str, body: object = None, unless: int = 0) -> Any:
        """A refusal with the code `unless` is no failure."""
        try:
            return json.load(self.open(method, path, body))
        except Refused as refusal:
            if refusal.code == unless:
                return None
            raise


api = Api()
DATABASES = f"/apis/example.com/v1/namespaces/{api.namespace}/databases"
DEPLOYMENTS = f"/apis/apps/v1/namespaces/{api.namespace}/deployments"
SECRETS = f"/api/v1/namespaces/{api.namespace}/secrets"
CONFIG_MAPS = f"/api/v1/namespaces/{api.namespace}/configmaps"
CLAIMS = f"/api/v1/namespaces/{api.namespace}/persistentvolumeclaims"


def reconcile(database: Object) -> None:
    metadata = database["metadata"]
    path = f"{DATABASES}/{metadata['name']}"
    # With the version, a write fails if the object has changed since we saw it.
    as_seen = {"resourceVersion": metadata["resourceVersion"]}
    if "deletionTimestamp" in metadata:
        delete_claim(database)
        api.call("PATCH", path, {"metadata": {**as_seen, "finalizers": []}}, unless=404)
        return
    if "finalizers" not in metadata:
        api.call("PATCH", path, {"metadata": {**as_seen, "finalizers": [FINALIZER]}})
        return

    has_password = api.call("GET", f"{SECRETS}?labelSelector={OWNER}={metadata['uid']}")["items"]
    if not has_password:
        create_password(database)
    if not (has_password and BUG == "half-done"):
        create_claim(database)
    write_settings(database)
    write_deployment(database)

    status = {"version": database["spec"]["version"]}
    if BUG == "busy-status":
        status["checkedAt"] = time.time()
    if database.get("status") != status:
        api.call("PATCH", f"{path}/status", {"metadata": as_seen, "status": status})


def child_of(database: Object) -> Object:
    """The metadata of an object that the garbage collector deletes with its Database."""
    metadata = database["metadata"]
    owner = {
        "apiVersion": "example.com/v1",
        "kind": "Database",
        "name": metadata["name"],
        "uid": metadata["uid"],
    }
    return {"name": metadata["name"], "labels": {OWNER: metadata["uid"]}, "ownerReferences": [owner]}


def create_password(database: Object) -> None:
    metadata = child_of(database)
    metadata["generateName"] = metadata.pop("name") + "-"
    secret = {"metadata": metadata, "stringData": {"password": secrets.token_hex()}}
    try:
        api.call("POST", SECRETS, secret)
    except FAILURES:
        if BUG != "blind-retry":
            raise
        api.call("POST", SECRETS, secret)


def create_claim(database: Object) -> None:
    metadata = child_of(database)
    del metadata["ownerReferences"]  # data is deleted on purpose, by the finalizer
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = api.call("GET", f"{CLAIMS}/{metadata['name']}", unless=404)
    if claim and "deletionTimestamp" in claim["metadata"]:
        raise Refused(409)  # the last one is still going
    if not claim:
        # Of a Database that has gone, a claim would never be deleted again.
        current = api.call("GET", f"{DATABASES}/{metadata['name']}")
        if current["metadata"]["uid"] == database["metadata"]["uid"]:
            api.call("POST", CLAIMS, {"metadata": metadata, "spec": spec})


def delete_claim(database: Object) -> None:
    path = f"{CLAIMS}/{database['metadata']['name']}"
    claim = api.call("GET", path, unless=404)
    is_its_own = claim and claim["metadata"]["labels"][OWNER] == database["metadata"]["uid"]
    if is_its_own or BUG == "trusts-cache":
        api.call("DELETE", path, unless=404)


def write_settings(database: Object) -> None:
    metadata = child_of(database)
    if BUG == "edge-triggered":
        del metadata["ownerReferences"]
    write(CONFIG_MAPS, {"metadata": metadata, "data": {"version": database["spec"]["version"]}})


def write_deployment(database: Object) -> None:
    labels = {"app": database["metadata"]["name"]}
    container = {"name": "database", "image": f"database:{database['spec']['version']}"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    write(DEPLOYMENTS, {"metadata": child_of(database), "spec": spec})


def write(collection: str, obj: Object) -> None:
    if not api.call("PATCH", f"{collection}/{obj['metadata']['name']}", obj, unless=404):
        api.call("POST", collection, obj)


def list_and_watch(version: str) -> None:
    listed = api.call("GET", f"{DATABASES}?resourceVersion={version}")
    for database in listed["items"]:
        reconcile(database)
    for line in api.open(
        "GET", f"{DATABASES}?watch=true&resourceVersion={listed['metadata']['resourceVersion']}"
    ):
        event = json.loads(line)
        if event["type"] in ("ADDED", "MODIFIED"):
            try:
                reconcile(event["object"])
            except Refused:
                if BUG != "no-retry":
                    raise
        elif event["type"] == "DELETED" and BUG == "edge-triggered":
            api.call("DELETE", f"{CONFIG_MAPS}/{event['object']['metadata']['name']}", unless=404)


def main() -> None:
    if BUG and BUG not in BUGS:
        sys.exit(f"choose a bug from {', '.join(BUGS)}")
    version = "0"  # as client-go's informers do: the first list may come from any cache
    while True:
        try:
            list_and_watch(version)
        except FAILURES as error:
            print(f"starting over after {error!r}", flush=True)
            time.sleep(0.1)
        version = ""


if __name__ == "__main__":
    main()
