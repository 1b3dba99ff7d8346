"""What a node does with a pod, on the shared cluster."""

import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.e2e.kubelet.node import container_status, in_phase, shell, waiting_for
from tests.manifests import IDLE, IMAGE, container, core, pod
from tests.polling import eventually

STRATEGIC = "application/strategic-merge-patch+json"
SCRATCH = {"volumes": [{"name": "v", "emptyDir": {}}]}
AT_V = {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}


def start(ns, *arguments, **fields):
    name = ns.create(pod(*arguments, **fields))["metadata"]["name"]
    return ns.wait("pods", name, "Ready")


def output(ns, name, *arguments, **fields):
    ns.create(pod(name, *arguments, restartPolicy="Never", **fields))
    ns.wait("pods", name, in_phase("Succeeded"))
    return ns.logs(name).split()


def event(ns, reason):
    return ns.wait_all("events", bool, fields=f"reason={reason}")[0]["message"]


def test_init_containers_a_sidecar_and_hooks_run_in_order(ns):
    def note(word):
        return f"echo {word} >>/v/order"

    def until_term(word):
        return f"trap '{note(word)}; cp /v/order /dev/termination-log; exit 0' TERM; sleep 1000 & wait"

    hooks = {hook: {"exec": {"command": ["sh", "-c", note(hook)]}} for hook in ("postStart", "preStop")}
    inits = [
        container("init", note("init"), **AT_V),
        container("side", until_term("side"), restartPolicy="Always", **AT_V),
    ]
    manifest = pod(
        "p",
        until_term("main"),
        AT_V | {"lifecycle": hooks},
        initContainers=inits,
        terminationGracePeriodSeconds=60,
        **SCRATCH,
    )
    manifest["metadata"]["finalizers"] = ["example.com/look"]
    ns.create(manifest)
    ns.wait("pods", "p", "Ready")
    ns.delete("pods", "p")
    ended = ns.wait("pods", "p", in_phase("Succeeded"))
    ns.patch("pods", "p", {"metadata": {"finalizers": None}})
    assert container_status(ended, "side")["state"]["terminated"]["message"].split() == [
        "init",
        "postStart",
        "preStop",
        "main",
        "side",
    ]


def test_a_second_delete_cuts_a_long_grace_period_short(ns):
    start(ns, "p", "trap '' TERM; sleep 1000", terminationGracePeriodSeconds=3000)
    ns.delete("pods", "p")
    assert event(ns, "Killing") == "Stopping container main"
    ns.delete("pods", "p", grace_seconds=1)
    ns.wait_gone("pods", "p")


def test_a_crashing_container_backs_off_and_tells_why_from_its_log(ns):
    ns.create(pod("p", "echo no such table; exit 3", {"terminationMessagePolicy": "FallbackToLogsOnError"}))
    status = container_status(ns.wait("pods", "p", waiting_for("CrashLoopBackOff")))
    last = status["lastState"]["terminated"]
    assert (status["restartCount"], last["exitCode"], last["message"]) == (1, 3, "no such table\n")
    assert ns.logs("p", previous=True) == "no such table\n"


def test_a_command_that_does_not_exist_fails_the_pod_with_the_runtimes_words(ns):
    ns.create(pod("p", main={"command": ["nonsense"]}, restartPolicy="Never"))
    ended = container_status(ns.wait("pods", "p", in_phase("Failed")))["state"]["terminated"]
    assert (ended["reason"], ended["exitCode"]) == ("StartError", 128)
    assert "nonsense" in ended["message"]


def test_a_failed_post_start_hook_kills_the_container(ns):
    ns.create(pod("p", main={"lifecycle": {"postStart": {"exec": {"command": ["false"]}}}}))
    assert event(ns, "FailedPostStartHook") == "PostStartHook failed"
    ns.wait("pods", "p", lambda p: container_status(p)["restartCount"] >= 1)


def test_a_readiness_gate_holds_back_only_the_pods_readiness(ns):
    ns.create(pod("p", readinessGates=[{"conditionType": "example.com/go"}]))
    conditions = {c["type"]: c for c in ns.wait("pods", "p", "ContainersReady")["status"]["conditions"]}
    assert conditions["Ready"]["reason"] == "ReadinessGatesNotReady"
    opened = {"status": {"conditions": [{"type": "example.com/go", "status": "True"}]}}
    ns.patch("pods", "p", opened, subresource="status", content_type=STRATEGIC)
    ns.wait("pods", "p", "Ready")


def test_a_status_that_someone_else_changed_is_put_right(ns):
    start(ns, "p")
    unready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    ns.patch("pods", "p", unready, subresource="status", content_type=STRATEGIC)
    ns.wait("pods", "p", "Ready")


GRPC_HEALTH = """
import concurrent.futures, grpc
def check(request, _):
    return b"\\x08\\x01" if b"good" in request else b"\\x08\\x02"
handlers = {"Check": grpc.unary_unary_rpc_method_handler(check)}
health = grpc.method_handlers_generic_handler("grpc.health.v1.Health", handlers)
server = grpc.server(concurrent.futures.ThreadPoolExecutor(), [health])
server.add_insecure_port("0.0.0.0:7070")
server.start()
server.wait_for_termination()
"""


def test_a_grpc_probe_asks_about_its_service(node):
    node.spawn(sys.executable, "-c", GRPC_HEALTH)
    for service in "good", "bad":
        probe = {"grpc": {"port": 7070, "service": service}, "periodSeconds": 1}
        node.ns.create(pod(service, main={"readinessProbe": probe}, hostNetwork=True))
    node.ns.wait("pods", "good", "Ready")
    node.ns.wait_all(
        "events",
        lambda found: any("SERVING" in e["message"] for e in found),
        fields="involvedObject.name=bad",
    )
    assert container_status(node.ns.get("pods", "bad"))["ready"] is False


def test_volumes_follow_their_sources_and_secrets_stay_in_memory(ns):
    ns.create(core("ConfigMap", "c", data={"old": "1"}))
    ns.create(core("Secret", "s", stringData={"word": "sesame"}))
    volumes = [
        {"name": "c", "configMap": {"name": "c"}},
        {"name": "s", "secret": {"secretName": "s"}},
        {
            "name": "d",
            "downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]},
        },
        {"name": "m", "emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}},
    ]
    start(
        ns,
        "p",
        main={"volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in "csdm"]},
        volumes=volumes,
    )
    assert shell(ns, "p", "stat -fc %T /s /m; df -k /m | awk 'END {print $2}'").split() == [
        "tmpfs",
        "tmpfs",
        "1024",
    ]
    ns.patch("configmaps", "c", {"data": {"old": None, "new": "2"}})
    ns.patch("pods", "p", {"metadata": {"labels": {"a": "b"}}})
    eventually(lambda: shell(ns, "p", "ls /c; awk 1 /c/* /d/labels; true").split() == ["new", "2", 'a="b"'])


def test_volumes_can_be_mounted_inside_a_config_map_and_a_secret(ns):
    ns.create(core("ConfigMap", "outer", data={"a": "1", "keys": "hidden"}))
    ns.create(core("Secret", "inner", stringData={"b": "2"}))
    volumes = [
        {"name": "outer", "configMap": {"name": "outer"}},
        {"name": "inner", "secret": {"secretName": "inner"}},
        {"name": "v", "emptyDir": {}},
    ]
    places = {"outer": "/conf/", "inner": "/conf/keys", "v": "/conf/keys/deep/down"}
    mounts = [{"name": name, "mountPath": path} for name, path in places.items()]
    start(ns, "p", main={"volumeMounts": mounts}, volumes=volumes)
    ns.patch("configmaps", "outer", {"data": {"a": "3"}})
    eventually(lambda: shell(ns, "p", "touch /conf/keys/deep/down/x && cat /conf/a /conf/keys/b") == "32")


def test_the_node_reports_usage_probes_and_logs(ns):
    limits = {"limits": {"cpu": "200m", "memory": "64Mi"}}
    started = start(
        ns,
        "p",
        f"echo hello; {IDLE}",
        {"resources": limits, "readinessProbe": {"exec": {"command": ["true"]}}},
    )

    def ask(path):
        return ns.kubectl("get", "--raw", f"/api/v1/nodes/{started['spec']['nodeName']}/proxy/{path}").stdout

    def series(path, container_name):
        samples = [each for family in text_string_to_metric_families(ask(path)) for each in family.samples]
        wanted = {"namespace": ns.namespace, "pod": "p", "container": container_name}
        return {each.name: each for each in samples if wanted.items() <= each.labels.items()}

    usage = series("metrics/cadvisor", "main")
    assert usage["container_spec_memory_limit_bytes"].value == 64 * 2**20
    assert usage["container_spec_cpu_quota"].value == 20_000
    assert 0 < usage["container_memory_working_set_bytes"].value < 64 * 2**20
    assert usage["container_cpu_usage_seconds_total"].labels["image"] == IMAGE
    assert (
        series("metrics/cadvisor", "")["container_network_transmit_bytes_total"].labels["interface"] == "eth0"
    )
    probes = series("metrics/probes", "main")["prober_probe_total"]
    assert (probes.labels["probe_type"], probes.labels["result"]) == ("Readiness", "successful")
    own = {
        each.name: each
        for family in text_string_to_metric_families(ask("metrics"))
        for each in family.samples
    }
    assert own["kubelet_node_name"].labels == {"node": started["spec"]["nodeName"]}
    assert own["kubelet_running_pods"].value >= 1
    assert own["kubelet_running_containers"].value >= 1
    assert 'href="pods/"' in ask("logs/")
    assert ask(f"logs/pods/{ns.namespace}_p_{started['metadata']['uid']}/main/0.log").endswith(
        "stdout F hello\n"
    )


def test_a_sub_path_that_a_container_pointed_out_of_its_volume_is_refused(ns):
    plant = container("plant", "ln -s /etc /v/inner", **AT_V)
    ns.create(
        pod(
            "p",
            main={"volumeMounts": [{"name": "v", "mountPath": "/m", "subPath": "inner"}]},
            initContainers=[plant],
            **SCRATCH,
        )
    )
    waiting = container_status(ns.wait("pods", "p", waiting_for("CreateContainerConfigError")))["state"][
        "waiting"
    ]
    assert "leads out of its volume" in waiting["message"]


def test_removing_a_pod_does_not_delete_through_a_mount(node):
    uid = start(node.ns, "p", main=AT_V, **SCRATCH)["metadata"]["uid"]
    inside = f"/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~empty-dir/v/data"
    node.run(
        "sh",
        "-c",
        f"mkdir -p /run/precious {inside}; touch /run/precious/file; mount --bind /run/precious {inside}",
    )
    node.ns.delete("pods", "p")
    eventually(lambda: not (node.home / "var-lib/kubelet/pods" / uid).exists())
    assert node.run("ls", "/run/precious").split() == ["file"]


@pytest.mark.parametrize(
    ("fields", "reason", "words"),
    [
        (
            {"volumes": [{"name": "v", "nfs": {"server": "nfs.test", "path": "/"}}], "main": AT_V},
            "FailedMount",
            "type nfs",
        ),
        ({"hostUsers": False}, "FailedCreatePodSandBox", "user namespaces"),
        (
            {"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}},
            "SysctlForbidden",
            "kernel.msgmax",
        ),
        ({"nodeName": "node1", "nodeSelector": {"no": "such"}}, "NodeAffinity", "selector"),
    ],
)
def test_a_pod_that_cannot_be_honoured_does_not_start_and_says_why(ns, fields, reason, words):
    ns.create(pod("p", **fields))
    assert words in event(ns, reason)
    assert ns.get("pods", "p")["status"]["phase"] in ("Pending", "Failed")


def test_security_contexts_reach_the_process(ns):
    script = (
        "grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status; cat /proc/sys/net/ipv4/tcp_fin_timeout"
    )
    own = {"capabilities": {"drop": ["ALL"], "add": ["CHOWN"]}, "allowPrivilegeEscalation": False}
    shared = {
        "seccompProfile": {"type": "RuntimeDefault"},
        "sysctls": [{"name": "net.ipv4.tcp_fin_timeout", "value": "7"}],
    }
    assert output(ns, "p", script, {"securityContext": own}, securityContext=shared) == [
        *("CapEff:", "0000000000000001", "NoNewPrivs:", "1", "Seccomp:", "2", "7")
    ]


def test_host_pid_shows_the_nodes_processes(ns):
    assert "containerd" in output(ns, "p", "ps -o comm", hostPID=True)


def test_a_resize_changes_limits_in_place_or_says_why_not(ns):
    def resize(cpu, memory):
        amounts = {"cpu": cpu, "memory": memory}
        patch = {
            "spec": {"containers": [{"name": "main", "resources": {"limits": amounts, "requests": amounts}}]}
        }
        ns.patch("pods", "p", patch, subresource="resize", content_type=STRATEGIC)

    read = "cd /sys/fs/cgroup; cat memory.max cpu.max */memory.limit_in_bytes cpu/cpu.cfs_quota_us 2>/dev/null; true"
    start(ns, "p", main={"resources": {"limits": {"cpu": "100m", "memory": "32Mi"}}})
    for cpu, memory, expected in (
        ("200m", "64Mi", [str(64 << 20), "20000"]),
        ("50m", "16Mi", [str(16 << 20), "5000"]),
    ):
        resize(cpu, memory)
        resized = ns.wait(
            "pods", "p", lambda p, cpu=cpu: container_status(p)["resources"]["limits"]["cpu"] == cpu
        )
        assert shell(ns, "p", read).split()[:2] == expected
        assert container_status(resized)["restartCount"] == 0
    resize("4000", "16Mi")
    refused = ns.wait("pods", "p", "PodResizePending")
    assert [c["reason"] for c in refused["status"]["conditions"] if c["type"] == "PodResizePending"] == [
        "Infeasible"
    ]
    assert container_status(refused)["resources"]["limits"]["cpu"] == "50m"


def test_logs_can_be_limited_by_time_and_size(ns):
    output(ns, "p", "echo early; sleep 2; echo late")
    stamp = ns.kubectl("logs", "p", "--timestamps", "--tail=1").stdout[:19]
    assert ns.kubectl("logs", "p", f"--since-time={stamp}Z").stdout == "late\n"
    assert ns.kubectl("logs", "p", "--limit-bytes=3").stdout == "ear"


def test_a_followed_log_goes_on_across_rotations(node):
    node.configure(containerLogMaxSize="1Ki", containerLogMaxFiles=3, containerLogMonitorInterval="1s")
    script = (
        f"until [ -e /tmp/go ]; do sleep 0.1; done; for i in $(seq 250); do echo $i; sleep 0.02; done; {IDLE}"
    )
    meta = start(node.ns, "p", f"echo 0; {script}")["metadata"]
    command = [
        "kubectl",
        f"--kubeconfig={node.cluster.kubeconfig}",
        "-n",
        node.ns.namespace,
        "logs",
        "-f",
        "p",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower:
        try:
            assert follower.stdout.readline() == "0\n"
            shell(node.ns, "p", "touch /tmp/go")
            assert [int(follower.stdout.readline()) for _ in range(250)] == list(range(1, 251))
        finally:
            follower.kill()
    files = list((node.home / f"var-log/pods/{meta['namespace']}_p_{meta['uid']}/main").iterdir())
    assert 2 <= len(files) <= 3
