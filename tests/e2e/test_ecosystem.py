"""Software that others wrote, and servers behind a Service, on real nodes."""

import json
import os
import pty
import select
import subprocess
import termios
from pathlib import Path
from urllib.parse import urlsplit

from tests.extension_server import api_service, extension_server
from tests.manifests import core

CHART = Path(__file__).parents[1] / "samples/chart"


def environment(cluster, home):
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "KUBECONFIG": str(cluster.kubeconfig),
        "TERM": "xterm",
    }


def test_helm_installs_upgrades_rolls_back_and_uninstalls(cluster, ns, tmp_path):
    def helm(*arguments):
        command = ["helm", "-n", ns.namespace, *arguments]
        done = subprocess.run(
            command, env=environment(cluster, tmp_path), text=True, capture_output=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def running():
        """Without waiting, which helm has done."""
        [pod] = [p for p in ns.list("pods", labels="app=site") if "deletionTimestamp" not in p["metadata"]]
        assert pod["status"]["containerStatuses"][0]["ready"]
        return pod["spec"]["containers"][0]["env"][0]["value"]

    helm("install", "site", CHART, "--wait")
    assert (running(), ns.kubectl("logs", "job/prepare").stdout) == ("first", "preparing revision 1\n")
    helm("upgrade", "site", CHART, "--wait", "--set", "text=second")
    assert (running(), ns.kubectl("logs", "job/prepare").stdout) == ("second", "preparing revision 2\n")
    helm("rollback", "site", "1", "--wait")
    assert running() == "first"
    assert [each["status"] for each in json.loads(helm("history", "site", "-o", "json"))] == [
        "superseded",
        "superseded",
        "deployed",
    ]
    helm("uninstall", "site", "--wait")
    assert ns.list("deployments") == ns.list("secrets") == []


def test_k9s_lists_and_watches(cluster, ns, tmp_path):
    def wait_for(text):
        drawn = b""
        while text not in drawn:
            assert select.select([screen], [], [], 60)[0], drawn[-2000:]
            drawn += os.read(screen, 65536)

    (tmp_path / ".config/k9s").mkdir(parents=True)
    (tmp_path / ".config/k9s/config.yaml").write_text("k9s: {skipLatestRevCheck: true}\n")
    ns.create(core("ConfigMap", "listed"))
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (40, 160))
    command = [
        "setsid",
        "--ctty",
        "k9s",
        "-n",
        ns.namespace,
        "-c",
        "configmaps",
        "--splashless",
        "--logFile",
        tmp_path / "log",
    ]
    with subprocess.Popen(
        command, env=environment(cluster, tmp_path), stdin=terminal, stdout=terminal, stderr=terminal
    ) as k9s:
        os.close(terminal)
        try:
            wait_for(b"listed")
            ns.create(core("ConfigMap", "watched"))
            wait_for(b"watched")
        finally:
            k9s.kill()
            os.close(screen)


def test_a_webhook_and_an_aggregated_api_are_reached_at_their_services_endpoints(cluster, ns):
    with extension_server(ns.namespace) as (port, bundle):
        seen = urlsplit(cluster.webhook_address(port).url)
        ns.create(core("Service", "extension", spec={"ports": [{"port": 443}]}))
        ns.create(
            core(
                "Endpoints",
                "extension",
                subsets=[{"addresses": [{"ip": seen.hostname}], "ports": [{"port": seen.port}]}],
            )
        )
        group = f"{ns.namespace}.example.com"
        hook = {
            "name": group,
            "clientConfig": {
                "service": {"namespace": ns.namespace, "name": "extension", "path": "/judge"},
                "caBundle": bundle,
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.namespace}},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}
            ],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        typed = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
        cluster.create(typed | {"metadata": {"name": group}, "webhooks": [hook]})
        cluster.create(api_service(ns.namespace, group, caBundle=bundle))
        try:
            assert "asked at /judge" in ns.kubectl("create", "secret", "generic", "x", check=False).stderr
            cluster.wait("apiservices", f"v1.{group}", "Available")
            assert cluster.request("GET", f"/apis/{group}/v1/echoes/x")["headers"]["x-remote-user"] == [
                "kubernetes-admin"
            ]
        finally:
            cluster.delete("apiservices", f"v1.{group}")
            cluster.delete("validatingwebhookconfigurations", group)
