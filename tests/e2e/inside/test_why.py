"""What `why` can know only of real containers: their logs, their ends, and the ports that they listen on."""

from tests.integration.inside.asking import ask
from tests.manifests import IMAGE, core, pod
from tests.polling import eventually

SERVE = "exec httpd -f -p 80"
PROBE = {"httpGet": {"port": 8080}, "periodSeconds": 1}
HUNGRY = "data=$(yes | head -c 90000000); sleep 1000"
PODS = {
    "The last lines of its log:\n      | DB_HOST is not set": pod(
        "crashes", "echo DB_HOST is not set >&2; exit 1"
    ),
    'command as ["sleep", "3600"]': pod("one-word", main={"command": ["sleep 3600"]}),
    "It has no command": core("Pod", "exits", spec={"containers": [{"name": "c", "image": IMAGE}]}),
    "livenessProbe.httpGet.port to 80": pod("probe", SERVE, main={"livenessProbe": PROBE}),
    "securityContext.runAsUser": pod("root", securityContext={"runAsNonRoot": True}),
    "more memory than its limit, 20Mi": pod(
        "hungry", HUNGRY, main={"resources": {"limits": {"memory": "20Mi"}}}
    ),
}
SERVICES = {"wrong": ("web", 8080), "right": ("web", 80), "shy": ("shy", 80)}


def test_the_usual_causes_are_named(cluster, here):
    def why(*words):
        return ask("why", *words, "--dir", cluster.directory, "-n", here.namespace)

    for manifest in PODS.values():
        here.create(manifest)
    here.create(pod("web", SERVE, labels={"app": "web"}))
    here.create(pod("shy", "exec httpd -f -p 127.0.0.1:80", labels={"app": "shy"}))
    for name, (app, port) in SERVICES.items():
        here.create(core("Service", name, spec={"selector": {"app": app}, "ports": [{"port": port}]}))

    for words, manifest in PODS.items():
        eventually(lambda words=words, name=manifest["metadata"]["name"]: words in why("pod", name))
    eventually(lambda: "targetPort is 8080, but web listens on 80." in why("service/wrong"))
    eventually(lambda: "only at 127.0.0.1" in why("service/shy"))
    assert why("service/right") == "service/right has 1 ready endpoint.\n"
    assert why("pod/shy", "--to", "service/right").startswith("pod/shy can reach")
    assert "listens" not in why("service/wrong", "--no-exec")
