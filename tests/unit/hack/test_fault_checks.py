"""The checker of hack/chaos passes a sound history, and names each way of breaking it."""

import itertools

import pytest
from hack.fault_run.checks import CHECKS, violations
from hack.fault_run.faults import KINDS, plan
from hack.fault_run.history import History, Kill, Read, Recovery, Value, Watch, Write

from kubekit.apimachinery.times import format_time


def obj(name, version, **content):
    return {"metadata": {"name": name, "uid": name, "resourceVersion": str(version)}, **content}


def register(count):
    return obj("a", 10 + count, data={"count": str(count), "token": f"t{count}"})


def service(name, version, ip, port):
    return obj(name, version, spec={"clusterIP": ip, "ports": [{"nodePort": port}]})


def node(name, version, pod_range):
    return obj(name, version, spec={"podCIDR": pod_range}, status={"allocatable": {"cpu": "1"}})


def pod(name, version, phase="Running", container="c1", restarts=0):
    status = {"name": "main", "containerID": container, "restartCount": restarts, "state": {"running": {}}}
    spec = {"nodeName": "n1", "containers": [{"resources": {"requests": {"cpu": "600m"}}}]}
    return obj(name, version, spec=spec, status={"phase": phase, "containerStatuses": [status]})


def sound():
    first, second = service("s1", 1, "10.0.0.1", 30000), service("s2", 3, "10.0.0.1", 30000)
    return History(
        writes=[
            Write(Value("a", 1, "t1"), "won", 1),
            Write(Value("a", 1, "rival"), "lost", 0),
            Write(Value("a", 2, "t2"), "unknown", 0),
            Write(Value("a", 3, "vanished"), "unknown", 0),
            Write(Value("a", 3, "t3"), "won", 5),
        ],
        reads=[Read(Value("a", 0, "t0"), 0.5, 2), Read(Value("a", 2, "t2"), 2, 3)],
        watches=[
            Watch("configmaps", 10, [register(0)], [("MODIFIED", register(n)) for n in (1, 2, 3)]),
            Watch("configmaps", 10, [register(0)], [("MODIFIED", register(1))], expired=True),
            Watch("services", 1, [first], [("DELETED", service("s1", 2, "", 0)), ("ADDED", second)]),
        ],
        recoveries=[Recovery(3)],
        final={
            "configmaps": [register(3)],
            "services": [second],
            "jobs": [obj("j", 1, spec={"completions": 2}, status={"succeeded": 2})],
        },
        signs_of_life=[("db-0", "old"), ("db-1", "other"), ("db-0", "old"), ("db-0", "new")],
        job_runs=[("j", "j-1"), ("j", "j-2")],
        starts=[("db-0", "old"), ("db-0", "new"), ("witness-a", "a"), ("witness-b", "b")],
        secret_quota=1,
    )


def seen(resource, *objects, events=()):
    return lambda history: history.watches.append(Watch(resource, 1, objects, events, expired=True))


def events_of(history):
    return history.watches[0].events


def overcommitted(phase):
    def change(history):
        seen("nodes", node("n1", 1, "a"))(history)
        seen("pods", pod("p", 1, phase), events=[("ADDED", pod("q", 2))])(history)

    return change


def a_change_is_missed(history):
    for versions in (2, 3), (3,):
        seen("secrets", obj("x", 1), events=[("MODIFIED", obj("x", it)) for it in versions])(history)


def a_jobs_pod_fails(reason, started=True):
    def change(history):
        failed = pod("j-3", 1, "Failed")
        failed["status"]["containerStatuses"][0]["state"] = {"terminated": {"reason": reason}}
        failed["metadata"]["labels"] = {"job-name": "j"}
        history.final["jobs"][0]["status"]["failed"] = 1
        history.final["pods"] = [failed]
        history.starts += [("j-3", "j-3")] * started

    return change


BREAKS = [
    ("no_container_is_ended", a_jobs_pod_fails("Error")),
    ("no_container_is_ended", a_jobs_pod_fails("Unknown")),
    ("no_container_is_ended", a_jobs_pod_fails("StartError")),
    ("watches_agree", a_change_is_missed),
    ("no_container_restarts", lambda h: h.starts.append(("db-0", "new"))),
    ("no_container_restarts", lambda h: h.starts.append(("witness-c", "c"))),
    ("jobs_count_exactly", lambda h: h.final["jobs"][0]["status"].update(failed=1)),
    ("no_acknowledged_write_is_lost", lambda h: h.writes.append(Write(Value("a", 4, "t4"), "won", 9))),
    (
        "no_acknowledged_write_is_lost",
        lambda h: setattr(h.writes[3], "value", Value("a", 2, "x")) or won(h, 3),
    ),
    ("no_acknowledged_write_is_lost", lambda h: setattr(h.writes[2], "outcome", "lost")),
    ("no_swap_is_won_twice", lambda h: won(h, 1)),
    ("no_read_is_stale", lambda h: h.reads.append(Read(Value("a", 2, "t2"), 6, 7))),
    ("no_read_is_stale", lambda h: h.reads.append(Read(Value("a", 1, "t1"), 3.5, 4))),
    ("watches_are_whole", lambda h: events_of(h).pop(1)),
    ("watches_are_whole", lambda h: events_of(h).pop()),
    ("watches_are_whole", lambda h: events_of(h).append(events_of(h)[-1])),
    ("watches_are_whole", lambda h: events_of(h).reverse()),
    ("watches_are_whole", lambda h: h.final["services"].clear()),
    ("watches_are_whole", seen("secrets", events=[("MODIFIED", obj("never-added", 2))])),
    ("nothing_is_given_twice", seen("services", service("x", 1, "ip", 1), service("y", 1, "ip", 2))),
    ("nothing_is_given_twice", seen("services", service("x", 1, "ip", 1), service("y", 1, "other", 1))),
    ("nothing_is_given_twice", seen("nodes", node("x", 1, "a"), events=[("ADDED", node("y", 2, "a"))])),
    ("no_quota_is_exceeded", seen("secrets", obj("x", 1), events=[("ADDED", obj("y", 2))])),
    ("no_node_is_overcommitted", overcommitted("Running")),
    ("no_stateful_pod_runs_twice", lambda h: h.signs_of_life.append(("db-0", "old"))),
    ("jobs_count_exactly", lambda h: h.job_runs.append(("j", "j-3"))),
    ("jobs_count_exactly", lambda h: h.final["jobs"][0]["status"].update(succeeded=1)),
    (
        "no_container_restarts",
        lambda h: overcommitted("Failed")(h) or seen("pods", pod("q", 3, restarts=1))(h),
    ),
    (
        "no_container_restarts",
        lambda h: overcommitted("Failed")(h) or seen("pods", pod("q", 3, container="c2"))(h),
    ),
    ("all_converges_and_rests", lambda h: h.recoveries.append(Recovery(61, unconverged=["db wants 2 pods"]))),
    ("all_converges_and_rests", lambda h: h.recoveries.append(Recovery(3, still_written=["/registry/x"]))),
    ("no_program_crashes", lambda h: h.crashes.append("node1-kubelet")),
]


def won(history, index):
    history.writes[index].outcome, history.writes[index].ended = "won", 9


def test_a_sound_history_passes():
    history = sound()
    overcommitted("Succeeded")(history)
    assert violations(history) == {}


def test_a_pod_that_never_ran_may_fail():
    history = sound()
    a_jobs_pod_fails("Unknown", started=False)(history)
    assert violations(history) == {}


@pytest.mark.parametrize(("check", "damage"), BREAKS)
def test_a_broken_history_fails_its_check(check, damage):
    history = sound()
    damage(history)
    assert check in violations(history)


@pytest.mark.parametrize(
    ("kill", "code", "failed", "excused"),
    [
        (Kill("n1/containerd", 11.5), 255, 1, True),
        (Kill("n1/containerd", 11.5), 255, 0, False),
        (Kill("n1/containerd", 11.5), 137, 1, False),
        (Kill("n1/containerd", 9), 255, 1, False),
        (Kill("n1/containerd", 14), 255, 1, False),
        (Kill("n2/containerd", 11.5), 255, 1, False),
        (Kill("n1/kubelet", 11.5), 255, 1, False),
    ],
)
def test_a_lost_exit_code_is_excused_only_if_containerd_was_killed_under_it(kill, code, failed, excused):
    history, lost = sound(), pod("j-3", 1, "Failed")
    end = {"exitCode": code, "reason": "Unknown", "startedAt": format_time(10), "finishedAt": format_time(12)}
    lost["status"]["containerStatuses"][0]["state"] = {"terminated": end}
    lost["metadata"]["labels"] = {"job-name": "j"}
    history.final["jobs"][0]["status"]["failed"] = failed
    history.job_runs.append(("j", "j-3"))
    history.starts.append(("j-3", "j-3"))
    history.kills.append(kill)
    history.final["pods"] = [lost]
    assert ("jobs_count_exactly" not in violations(history)) == excused
    assert ("no_container_is_ended" not in violations(history)) == (excused or not failed)


def test_every_check_is_shown_to_fail():
    assert {name for name, _ in BREAKS} == {check.__name__ for check in CHECKS}


def test_a_seed_fixes_the_faults_and_every_kind_comes_up():
    first, again, other = (list(itertools.islice(plan(seed), len(KINDS))) for seed in (1, 1, 2))
    assert first == again != other
    assert {(fault.verb, fault.victim) for fault in first} == set(KINDS)
