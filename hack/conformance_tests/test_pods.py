"""What a node does with a pod: its command, its variables, its hooks and probes, and its end."""

import time

import pytest

from conformance_tests.manifests import (
    IDLE,
    IMAGE,
    amount,
    container,
    field,
    manifest,
    mounted,
    pod,
    service,
    serving,
)
from conformance_tests.space import eventually, in_phase, is_live, refusal, status_of
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.times import parse_time

covers = pytest.mark.covers
STRATEGIC = "application/strategic-merge-patch+json"
QUICK = {"periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 10, "initialDelaySeconds": 3}


def variables(ns, main, **fields):
    return dict(line.partition("=")[::2] for line in ns.output("env", main, **fields))


def exit_of(obj, name="main"):
    return status_of(obj, name)["state"]["terminated"]


@covers(
    "Pods should be submitted and removed",
    "Pods should get a host IP",
    "should print the output to logs",
    "should support remote command execution over websockets",
    "should support retrieving logs from the container over websockets",
)
def test_a_pod_runs_talks_and_goes(ns):
    began = ns.version_now("pods")
    status = ns.start("p", f"echo hello; {IDLE}")["status"]
    assert status["hostIP"] in str(ns.list("nodes"))
    assert ns.wait_for_log("p", "hello") == "hello\n"
    assert b"".join(ns.websocket(ns.path("pods", "p", "log"), "binary.k8s.io")) == b"hello\n"
    echo = ns.path("pods", "p", "exec") + "?stdout=1&command=echo&command=hi"
    assert b"".join(message[1:] for message in ns.websocket(echo, "channel.k8s.io")) == b"hi\n"
    ns.delete("pods", "p", grace_seconds=30)
    last = next(obj for what, obj in ns.events_after("pods", began) if what == "DELETED")
    assert last["metadata"]["deletionTimestamp"] and exit_of(last)


@covers("should allow activeDeadlineSeconds to be updated")
def test_a_deadline_can_be_added(ns):
    ns.start("p")
    ns.patch("pods", "p", {"spec": {"activeDeadlineSeconds": 2}})
    assert ns.wait("pods", "p", in_phase("Failed"))["status"]["reason"] == "DeadlineExceeded"


@covers(
    "should use the image defaults if command and args are blank",
    "should be able to override the image's default arguments (container cmd)",
    "should be able to override the image's default command (container entrypoint)",
    "should be able to override the image's default command and arguments",
    "should allow substituting values in a container's args",
    "should allow substituting values in a container's command",
)
def test_command_and_args(ns):
    base = {"image": IMAGE, "env": [{"name": "WORD", "value": "hi"}]}
    containers = [
        base | {"name": "neither", "stdin": True},
        base | {"name": "args", "args": ["echo", "$(WORD)", "args"]},
        base | {"name": "command", "command": ["echo", "$(WORD)", "command"]},
        base | {"name": "both", "command": ["echo", "hi"], "args": ["both"]},
    ]
    ns.create(pod("p", containers=containers, restartPolicy="Never"))
    for name in "args", "command", "both":
        ns.wait("pods", "p", lambda obj: exit_of(obj, name))
        assert ns.logs("p", name) == f"hi {name}\n"
    assert ns.shell("p", "tr -d '\\0' </proc/1/cmdline", "neither") == "sh"


@pytest.mark.parametrize(
    ("kind", "key"),
    [
        pytest.param(
            "ConfigMap",
            "configMap",
            marks=covers(
                "ConfigMap should be consumable via environment variable",
                "ConfigMap should be consumable via the environment",
                "ConfigMap should be consumable as environment variable names with various prefixes",
                "should fail to create ConfigMap with empty key",
            ),
        ),
        pytest.param(
            "Secret",
            "secret",
            marks=covers(
                "Secrets should be consumable from pods in env vars",
                "Secrets should be consumable via the environment",
                "Secrets should be consumable as environment variable names variable names with various prefixes",
                "should fail to create secret due to empty secret key",
            ),
        ),
    ],
)
def test_keys_become_variables(ns, kind, key):
    data = "data" if kind == "ConfigMap" else "stringData"
    assert ns.try_out(manifest(kind, "s", **{data: {"": "1"}})).status_code == 422
    ns.create(manifest(kind, "s", **{data: {"a-b": "1"}}))
    prefixes = ["", "p_", "1-", "$_!"]
    main = {
        "command": ["env"],
        "env": [{"name": "ONE", "valueFrom": {f"{key}KeyRef": {"name": "s", "key": "a-b"}}}],
        "envFrom": [{"prefix": prefix, f"{key}Ref": {"name": "s"}} for prefix in prefixes],
    }
    assert ({"ONE": "1"} | {f"{prefix}a-b": "1" for prefix in prefixes}).items() < variables(ns, main).items()


@covers(
    "should provide pod name, namespace and IP address as env vars",
    "should provide pod UID as env vars",
    "should provide host IP as an env var",
    "should provide hostIPs as an env var",
    "should provide container's limits.cpu/memory and requests.cpu/memory as env vars",
    "should allow composing env vars into new env vars",
)
def test_a_pod_learns_about_itself(ns):
    paths = [
        "metadata.name",
        "metadata.namespace",
        "metadata.uid",
        "status.podIP",
        "status.hostIP",
        "status.hostIPs",
    ]
    sources = [*map(field, paths), amount("limits.cpu", "1"), amount("requests.cpu", "1m")]
    sources += [amount("limits.memory", "1"), amount("requests.memory", "1Mi")]
    env = [{"name": f"V{number}", "valueFrom": source} for number, source in enumerate(sources)]
    env.append({"name": "ALL", "value": ",".join(f"$({each['name']})" for each in env)})
    resources = {"limits": {"cpu": "1250m", "memory": "64Mi"}, "requests": {"cpu": "10m", "memory": "32Mi"}}
    told = variables(ns, {"env": env, "resources": resources})["ALL"].split(",")
    obj = ns.get("pods", "once")
    addresses = [obj["status"]["podIP"], obj["status"]["hostIP"], obj["status"]["hostIP"]]
    assert told == [
        "once",
        ns.namespace,
        obj["metadata"]["uid"],
        *addresses,
        "2",
        "10",
        str(64 * 2**20),
        "32",
    ]


@covers("should provide default limits.cpu/memory from node allocatable")
def test_a_missing_limit_reads_as_the_nodes(ns):
    env = [
        {"name": "CPU", "valueFrom": amount("limits.cpu", "1m")},
        {"name": "MEM", "valueFrom": amount("limits.memory", "1")},
    ]
    cpu, memory = ns.output("echo $CPU $MEM", {"env": env})
    allocatable = ns.get("nodes", ns.get("pods", "once")["spec"]["nodeName"])["status"]["allocatable"]
    assert [Quantity.parse(f"{cpu}m"), Quantity.parse(memory)] == [
        Quantity.parse(allocatable[name]) for name in ("cpu", "memory")
    ]


@covers("should contain environment variables for services")
def test_services_become_variables(ns):
    address = ns.create(service("my-web"))["spec"]["clusterIP"]
    ns.start("earlier")  # by now the kubelets have heard of the Service
    seen = variables(ns, {})
    assert (seen["MY_WEB_SERVICE_HOST"], seen["MY_WEB_SERVICE_PORT"]) == (address, "80")
    assert seen["MY_WEB_PORT_80_TCP"] == f"tcp://{address}:80"


@covers(
    "should report termination message as empty when pod succeeds",
    "should report termination message from file when pod succeeds",
    "should report termination message from log output",
    "should report termination message if TerminationMessagePath is set as non-root user",
    "that always fails in a pod should have an terminated reason",
    "that always fails in a pod should be possible to delete",
)
def test_last_words(ns):
    fallback = {"terminationMessagePolicy": "FallbackToLogsOnError"}
    containers = [
        container("silent", "printf log", **fallback),
        container("file", "printf log; printf file >/dev/termination-log", **fallback),
        container("log", "printf log; exit 1", **fallback),
        container(
            "user",
            "printf user >/dev/own",
            terminationMessagePath="/dev/own",
            securityContext={"runAsUser": 1000},
        ),
    ]
    ended = ns.finish("p", containers=containers)
    assert [exit_of(ended, each["name"]).get("message") for each in containers] == [
        None,
        "file",
        "log",
        "user",
    ]
    assert exit_of(ended, "log")["reason"] == "Error"
    ns.delete("pods", "p")
    ns.wait_gone("pods", "p")


@covers("when starting a container that exits should run with the expected status")
def test_each_restart_policy(ns):
    script = f"echo >>/v/runs; case $(wc -l </v/runs) in 1) exit 1;; 2) exit 0;; esac; {IDLE}"
    expected = {
        "Always": ("Running", 2, True),
        "OnFailure": ("Succeeded", 1, False),
        "Never": ("Failed", 0, False),
    }
    for policy in expected:
        ns.create(pod(policy.lower(), script, restartPolicy=policy, **mounted(v={"emptyDir": {}})))
    for policy, outcome in expected.items():
        ns.wait(
            "pods",
            policy.lower(),
            lambda obj: (obj["status"]["phase"], status_of(obj)["restartCount"], is_live(obj)) == outcome,
        )


@pytest.mark.parametrize(
    "policy",
    [
        pytest.param(name, marks=covers(f"should invoke init containers on a Restart{name} pod"))
        for name in ("Always", "Never")
    ],
)
def test_init_containers_run_first_and_in_order(ns, policy):
    volume = mounted(v={"emptyDir": {}})
    inits = [container(name, f"echo {name} >>/v/order", **volume["main"]) for name in "ab"]
    ns.start("p", initContainers=inits, restartPolicy=policy, **volume)
    assert ns.shell("p", "cat /v/order").split() == ["a", "b"]


@pytest.mark.parametrize(
    ("policy", "phase", "restarts"),
    [
        pytest.param("Always", "Pending", 2, marks=covers("if init containers fail on a RestartAlways pod")),
        pytest.param("Never", "Failed", 0, marks=covers("if init containers fail on a RestartNever pod")),
    ],
)
def test_a_failing_init_container_holds_back_the_rest(ns, policy, phase, restarts):
    ns.create(
        pod("p", initContainers=[container("a", "false"), container("b", "true")], restartPolicy=policy)
    )
    seen = ns.wait(
        "pods", "p", lambda obj: in_phase(phase)(obj) and status_of(obj, "a")["restartCount"] >= restarts
    )
    assert [status_of(seen, name)["state"]["waiting"]["reason"] for name in ("b", "main")] == [
        "PodInitializing"
    ] * 2


@covers(
    "will start an ephemeral container in an existing pod",
    "should update the ephemeral containers in an existing pod",
)
def test_containers_are_added_to_a_running_pod(ns):
    ns.start("p")
    patch = {"spec": {"ephemeralContainers": [container("one", f"echo one; {IDLE}")]}}
    ns.patch("pods", "p", patch, subresource="ephemeralcontainers", content_type=STRATEGIC)
    ns.replace(
        "pods",
        "p",
        lambda obj: obj["spec"]["ephemeralContainers"].append(container("two")),
        "ephemeralcontainers",
    )
    ns.wait(
        "pods", "p", lambda obj: all("running" in status_of(obj, name)["state"] for name in ("one", "two"))
    )
    assert ns.wait_for_log("p", "one", "one") == "one\n"


@covers(
    "should execute poststart exec hook properly",
    "should execute poststart http hook properly",
    "should execute prestop exec hook properly",
    "should execute prestop http hook properly",
    "should call prestop when killing a pod",
)
def test_hooks_call_a_witness(ns):
    witness = ns.start(
        "witness", f"httpd -f -vv -p 8080 -h /tmp & {IDLE}", {"readinessProbe": {"tcpSocket": {"port": 8080}}}
    )
    host = witness["status"]["podIP"]
    hooks = ("postStart", "preStop")
    by_exec = {
        hook: {"exec": {"command": ["sh", "-c", f"wget -q http://{host}:8080/exec-{hook}; true"]}}
        for hook in hooks
    }
    by_http = {hook: {"httpGet": {"host": host, "port": 8080, "path": f"/http-{hook}"}} for hook in hooks}
    ns.start(
        "p",
        containers=[container("a", lifecycle=by_exec), container("b", lifecycle=by_http)],
        terminationGracePeriodSeconds=30,
    )
    assert "preStop" not in ns.wait_for_log(
        "witness", lambda log: "exec-postStart" in log and "http-postStart" in log
    )
    ns.delete("pods", "p")
    ns.wait_for_log("witness", lambda log: "exec-preStop" in log and "http-preStop" in log)


@covers(
    "should *not* be restarted with a /healthz http liveness probe",
    "should *not* be restarted with a exec",
    "should *not* be restarted with a tcp:8080 liveness probe",
    "should be restarted with a /healthz http liveness probe",
    "should be restarted with a exec",
)
def test_a_container_is_restarted_only_when_its_probe_fails(ns):
    probes = {
        "http": {"httpGet": {"port": 8081, "path": "/index.html"}},
        "exec": {"exec": {"command": ["cat", "/tmp/index.html"]}},
        "tcp": {"tcpSocket": {"port": 8080}},
    }
    ports = {"http": 8081, "exec": 8082, "tcp": 8080}
    ns.start(
        "p",
        containers=[
            container(name, serving(ports[name]), livenessProbe=probe | QUICK)
            for name, probe in probes.items()
        ],
    )
    time.sleep(10)
    assert [status_of(ns.get("pods", "p"), name)["restartCount"] for name in probes] == [0, 0, 0]
    for name in "http", "exec":
        ns.shell("p", "rm /tmp/index.html", name)
    ns.wait("pods", "p", lambda obj: [status_of(obj, name)["restartCount"] for name in probes] == [1, 1, 0])


@covers("should have monotonically increasing restart count")
def test_the_restart_count_only_rises(ns):
    began = ns.version_now("pods")
    ns.create(pod("p", main={"livenessProbe": {"exec": {"command": ["false"]}} | QUICK}))
    ns.wait("pods", "p", lambda obj: status_of(obj)["restartCount"] >= 2)
    counts = []
    for _, obj in ns.events_after("pods", began):
        counts += [each["restartCount"] for each in obj["status"].get("containerStatuses", ())]
        if 2 in counts:
            break
    assert counts == sorted(counts) and set(counts) == {0, 1, 2}


@covers(
    "with readiness probe should not be ready before initial delay and never restart",
    "with readiness probe that fails should never be ready and never restart",
)
def test_readiness_waits_for_its_delay_and_restarts_nothing(ns):
    ns.create(pod("never", main={"readinessProbe": {"exec": {"command": ["false"]}} | QUICK}))
    late = ns.start(
        "late", main={"readinessProbe": {"exec": {"command": ["true"]}} | QUICK | {"initialDelaySeconds": 10}}
    )
    ready_at = next(
        each["lastTransitionTime"] for each in late["status"]["conditions"] if each["type"] == "Ready"
    )
    assert parse_time(ready_at) - parse_time(status_of(late)["state"]["running"]["startedAt"]) >= 10
    never = status_of(ns.wait("pods", "never", in_phase("Running")))
    assert (never["ready"], never["restartCount"], status_of(late)["restartCount"]) == (False, 0, 0)


@covers("with hostAliases should write entries to /etc/hosts", "should test kubelet managed /etc/hosts file")
def test_the_kubelet_writes_etc_hosts_unless_something_is_mounted_there(ns):
    ns.create(manifest("ConfigMap", "c", data={"hosts": "mine"}))
    own = container("own", volumeMounts=[{"name": "c", "mountPath": "/etc/hosts", "subPath": "hosts"}])
    aliases = [{"ip": "192.0.2.1", "hostnames": ["a", "b"]}]
    ns.start(
        "p",
        containers=[container(), own],
        hostAliases=aliases,
        volumes=[{"name": "c", "configMap": {"name": "c"}}],
    )
    hosts = ns.shell("p", "cat /etc/hosts")
    assert hosts.startswith("# Kubernetes-managed hosts file.") and "192.0.2.1\ta\tb" in hosts
    assert ns.shell("p", "cat /etc/hosts", "own") == "mine"
    ns.start("host", hostNetwork=True)
    assert ns.shell("host", "cat /etc/hosts").startswith("# Kubernetes-managed hosts file (host network).")


@covers(
    "should run the container with uid 65534",
    "should support pod.Spec.SecurityContext.RunAsUser And pod.Spec.SecurityContext.RunAsGroup",
    "should support container.SecurityContext.RunAsUser And container.SecurityContext.RunAsGroup",
    "should not allow privilege escalation when false",
    "should run the container as unprivileged when false",
    "should run the container with writable rootfs when readOnlyRootFilesystem=false",
    "should not write to root filesystem",
)
def test_security_contexts(ns):
    who = "echo $(id -u) $(id -g)"
    write = "touch /file && echo written || echo refused"
    cases = {
        "pod": ({}, who, "1001 2002"),
        "own": ({"runAsUser": 65534, "runAsGroup": 3003}, who, "65534 3003"),
        "setuid": ({"allowPrivilegeEscalation": False}, "grep NoNewPrivs /proc/self/status", "NoNewPrivs: 1"),
        "plain": (
            {"runAsUser": 0, "privileged": False},
            "ip link add br0 type bridge 2>&1",
            "Operation not permitted",
        ),
        "writable": ({"runAsUser": 0, "readOnlyRootFilesystem": False}, write, "written"),
        "read-only": ({"runAsUser": 0, "readOnlyRootFilesystem": True}, write, "refused"),
    }
    containers = [
        container(name, script, securityContext=context) for name, (context, script, _) in cases.items()
    ]
    ns.finish("p", containers=containers, securityContext={"runAsUser": 1001, "runAsGroup": 2002})
    for name, (_, _, expected) in cases.items():
        assert expected in " ".join(ns.logs("p", name).split()), name


@covers("should support sysctls", "should reject invalid sysctls")
def test_sysctls(ns):
    def setting(*names):
        return {"securityContext": {"sysctls": [{"name": name, "value": "1"} for name in names]}}

    causes = ns.try_out(pod("p", **setting("foo-", "kernel.shmmax", "bar.."))).json()["details"]["causes"]
    assert [cause["field"] for cause in causes] == [
        f"spec.securityContext.sysctls[{index}].name" for index in (0, 2)
    ]
    assert ns.output("sysctl -n kernel.shm_rmid_forced", **setting("kernel.shm_rmid_forced")) == ["1"]


@covers(
    "should reject a Pod requesting a non-existent RuntimeClass",
    "should reject a Pod requesting a deleted RuntimeClass",
    "should schedule a Pod requesting a RuntimeClass without PodOverhead",
    "should schedule a Pod requesting a RuntimeClass and initialize its Overhead",
)
def test_a_runtime_class_must_exist_and_gives_its_overhead(ns):
    for name, overhead in ("plain", None), ("heavy", {"cpu": "10m", "memory": "1Mi"}):
        class_name = f"{ns.namespace}-{name}"
        asking = pod(name, runtimeClassName=class_name)
        assert refusal(ns.create, asking).code == 403
        fields = {"overhead": {"podFixed": overhead}} if overhead else {}
        ns.own(manifest("node.k8s.io/v1/RuntimeClass", class_name, handler="runc", **fields))
        assert ns.create(asking)["spec"].get("overhead") == overhead
        ns.wait("pods", name, "PodScheduled")
        ns.delete("runtimeclasses", class_name)
        eventually(lambda: ns.try_out(asking).status_code == 403)
