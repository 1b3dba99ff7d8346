"""What a pod's worker does next, for each state of its containers."""

import pytest

from kubeling.kubelet.pod.plan import Health, next_restart_delay, plan_pod, spec_hash
from kubeling.kubelet.runtime.state import RESTART_DELAY, SPEC_HASH, Instance, PodState, Sandbox

NOW = 10_000
LIVE, DEAD = Sandbox("s", 0, True, ("10.0.0.2",)), Sandbox("s", 0, False)


def container(name, **fields):
    return {"name": name, "image": "app:1", "resources": {}, **fields}


def pod(*containers, init=(), policy="Always"):
    return {"spec": {"containers": list(containers), "initContainers": list(init), "restartPolicy": policy}}


def run(name, code=None, *, delay=0, ran_for=1, sandbox="s"):
    annotations = {SPEC_HASH: spec_hash(container(name)), RESTART_DELAY: str(delay)}
    state, times = "running" if code is None else "exited", {"started_at": NOW - ran_for, "finished_at": NOW}
    return Instance(name, name, sandbox, 0, state, exit_code=code or 0, annotations=annotations, **times)


def steps(of, *instances, sandbox=LIVE, health=None, now=NOW):
    plan = plan_pod(of, PodState((sandbox,) if sandbox else (), instances), health or Health(), now)
    stops, starts = [f"stop {s.instance.name}" for s in plan.stop], [f"start {c['name']}" for c in plan.start]
    return ["sandbox"] * plan.new_sandbox + stops + starts


def test_a_sandbox_comes_first_and_a_dead_one_takes_every_container_along():
    both = pod(container("a"), container("b"))
    assert steps(both, sandbox=None) == ["sandbox"]
    assert steps(both) == ["start a", "start b"]
    assert steps(both, run("a"), run("b"), sandbox=DEAD) == ["stop a", "stop b"]


def test_init_containers_run_in_turn_and_a_sidecar_need_only_have_started():
    side = container("side", restartPolicy="Always", startupProbe={})
    of = pod(container("main"), init=[container("first"), side])
    assert steps(of) == ["start first"]
    assert steps(of, run("first")) == []
    assert steps(of, run("first", 1)) == ["start first"]
    assert steps(of, run("first", 0)) == ["start side"]
    assert steps(of, run("first", 0), run("side")) == []
    assert steps(of, run("first", 0), run("side"), health=Health(started={"side"})) == ["start main"]


def test_a_new_sandbox_is_initialised_anew():
    of = pod(container("main"), init=[container("first")])
    assert steps(of, run("first", 0, sandbox="old"), run("main", 137, sandbox="old")) == ["start first"]


@pytest.mark.parametrize(
    ("policy", "code", "restarts"),
    [("Always", 0, True), ("OnFailure", 0, False), ("OnFailure", 1, True), ("Never", 1, False)],
)
def test_the_restart_policy_decides(policy, code, restarts):
    assert steps(pod(container("a"), policy=policy), run("a", code)) == ["start a"] * restarts


def test_a_changed_image_restarts_that_container_alone():
    assert steps(pod(container("a", image="app:2"), container("b")), run("a"), run("b")) == ["stop a"]


def test_crashes_back_off_up_to_a_limit_and_a_long_run_is_forgiven():
    main, delays = container("a"), [0]
    for _ in range(7):
        delays.append(next_restart_delay(main, run("a", 1, delay=delays[-1]), 300))
    assert delays == [0, 10, 20, 40, 80, 160, 300, 300]
    assert steps(pod(main), run("a", 1, delay=20), now=NOW + 19) == []
    assert steps(pod(main), run("a", 1, delay=20), now=NOW + 20) == ["start a"]
    assert steps(pod(main), run("a", 1, delay=300, ran_for=601)) == ["start a"]
