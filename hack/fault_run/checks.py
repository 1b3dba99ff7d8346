"""The promises, each as a function from a history to the ways in which it breaks them.

What must hold of any one state is in `kubeling.testing.simulation.promises`. hack/simulate uses that too, and
the checks of what clients saw, `OF_CLIENTS`.
"""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from kubekit.apimachinery.objects import dig
from kubekit.apimachinery.times import parse_time
from kubeling.testing.simulation import promises

from .history import History, Object, Value, Watch
from .workloads import NODE_COUNT

REGISTERS = "configmaps"
State = dict[str, Object]


def _name(obj: Object) -> str:
    return str(obj["metadata"]["name"])


def _version(obj: Object) -> int:
    return int(obj["metadata"]["resourceVersion"])


def _states(watch: Watch) -> Iterator[State]:
    """What existed at each revision. The same dict is yielded every time."""
    state = {_name(obj): obj for obj in watch.listed}
    yield state
    for event, obj in watch.events:
        if event == "DELETED":
            state.pop(_name(obj), None)
        else:
            state[_name(obj)] = obj
        yield state


def _every_state(history: History, resource: str) -> Iterator[Iterable[Object]]:
    for watch in history.watches:
        if watch.resource == resource:
            yield from (state.values() for state in _states(watch))


def _every_object(history: History, resource: str) -> Iterator[Object]:
    for watch in history.watches:
        if watch.resource == resource:
            yield from (*watch.listed, *(obj for _, obj in watch.events))
    yield from history.final.get(resource, ())


def no_acknowledged_write_is_lost(history: History) -> Iterator[str]:
    tokens = defaultdict(set)
    for value in (*map(Value.of, _every_object(history, REGISTERS)), *(read.value for read in history.reads)):
        tokens[value.register, value.count].add(value.token)
    last = {value.register: value.count for value in map(Value.of, history.final.get(REGISTERS, ()))}
    for write in history.writes:
        value = write.value
        seen = tokens[write.value.register, write.value.count]
        if write.outcome == "won" and (seen - {value.token} or last.get(value.register, -1) < value.count):
            yield f"{value} was acknowledged, and then lost"
        if write.outcome == "lost" and value.token in seen:
            yield f"{value} was refused, and yet stored"


def no_swap_is_won_twice(history: History) -> Iterator[str]:
    wins = Counter((it.value.register, it.value.count) for it in history.writes if it.outcome == "won")
    yield from (f"{times} writes made {name} {count}" for (name, count), times in wins.items() if times > 1)


def no_read_is_stale(history: History) -> Iterator[str]:
    known = defaultdict(list)
    for done in (*history.reads, *(write for write in history.writes if write.outcome == "won")):
        known[done.value.register].append((done.ended, done.value.count))
    for register, facts in known.items():
        facts.sort()
        highest = [0, *itertools.accumulate((count for _, count in facts), max)]
        for read in history.reads:
            least = highest[bisect.bisect_left(facts, (read.began, 0))]
            if read.value.register == register and read.value.count < least:
                yield f"{read.value} was read after {least} was known"


def watches_are_whole(history: History) -> Iterator[str]:
    for watch in history.watches:
        version = watch.version
        states = _states(watch)
        for (event, obj), before in zip(watch.events, states, strict=False):
            old = before.get(_name(obj))
            where = f"{watch.resource}: {event} {_name(obj)} at {_version(obj)}"
            if _version(obj) <= version:
                yield f"{where} came after {version}"
            elif (old is None) != (event == "ADDED"):
                yield f"{where} does not follow from the events before it"
            elif old and watch.resource == REGISTERS and Value.of(obj).count != Value.of(old).count + 1:
                yield f"{where} skips a write"
            version = _version(obj)
        if not watch.expired:
            *_, state = _states(watch)
            for obj in history.final.get(watch.resource, ()):
                if _name(obj) not in state or _version(state[_name(obj)]) < _version(obj):
                    yield f"{watch.resource}: a watch never showed {_name(obj)} at {_version(obj)}"
            for name in sorted(state.keys() - set(map(_name, history.final.get(watch.resource, ())))):
                yield f"{watch.resource}: a watch never showed the end of {name}"


def watches_agree(history: History) -> Iterator[str]:
    """A missed change to an object leaves no trace in one watch, but another may have seen it."""
    for watch, other in itertools.permutations(history.watches, 2):
        if watch.resource == other.resource and watch.events:
            seen = {_version(obj) for _, obj in watch.events}
            last = max(seen)
            for event, obj in other.events:
                if watch.version < _version(obj) < last and _version(obj) not in seen:
                    yield f"{watch.resource}: a watch missed {event} {_name(obj)} at {_version(obj)}"


def nothing_is_given_twice(history: History) -> Iterator[str]:
    for resource in promises.HOLDINGS:
        for objects in _every_state(history, resource):
            yield from promises.given_twice(resource, objects)


def no_quota_is_exceeded(history: History) -> Iterator[str]:
    quota = {"metadata": {"name": "quota"}, "spec": {"hard": {"secrets": str(history.secret_quota)}}}
    for objects in _every_state(history, "secrets"):
        yield from promises.over_quota(quota, "secrets", objects, now=0)


def no_node_is_overcommitted(history: History) -> Iterator[str]:
    nodes = {_name(node): node for node in _every_object(history, "nodes")}
    for pods in _every_state(history, "pods"):
        active = [pod for pod in pods if not promises.has_ended(pod)]
        for name, node in nodes.items():
            yield from promises.overfull(node, (pod for pod in active if pod["spec"].get("nodeName") == name))


def no_stateful_pod_runs_twice(history: History) -> Iterator[str]:
    return promises.running_twice(history.signs_of_life)


def _lost_its_exit_code(pod: Object, history: History) -> bool:
    """containerd deletes an ended task before it saves the exit code. Killed in between, it reports 255."""
    statuses = dig(pod, "status", "containerStatuses") or [{}]
    match dig(statuses[0], "state", "terminated"):
        case {"reason": "Unknown", "exitCode": 255, "startedAt": str(began), "finishedAt": str(ended)}:
            # Both are whole seconds, and the end is when containerd came back.
            return any(
                kill.process == f"{pod['spec']['nodeName']}/containerd"
                and parse_time(began) <= kill.at < parse_time(ended) + 1
                for kill in history.kills
            )
    return False


def jobs_count_exactly(history: History) -> Iterator[str]:
    failed = [pod for pod in history.final.get("pods", ()) if dig(pod, "status", "phase") == "Failed"]
    excused = {_name(pod) for pod in failed if _lost_its_exit_code(pod, history)}
    runs = Counter(job for job, pod in history.job_runs if pod not in excused)
    failures = Counter(dig(pod, "metadata", "labels", "job-name") for pod in failed)
    for job in history.final.get("jobs", ()):
        name = _name(job)
        if runs[name] != (wanted := job["spec"]["completions"]):
            yield f"{name} wanted {wanted} successes, and had {runs[name]}"
        yield from promises.miscounted(
            job, range(runs[name], runs[name] + 1), range(failures[name], failures[name] + 1)
        )


def no_container_restarts(history: History) -> Iterator[str]:
    first: dict[tuple[str, str], str] = {}
    for pod in _every_object(history, "pods"):
        for status in dig(pod, "status", "containerStatuses", default=()):
            ran = "running" in status.get("state", {}) and status["containerID"]
            if status["restartCount"] or (
                ran and first.setdefault((pod["metadata"]["uid"], status["name"]), ran) != ran
            ):
                yield f"{_name(pod)}: the container {status['name']} was restarted"
    # The containers' own word, which does not rest on what a kubelet reports.
    starts = Counter(history.starts)
    yield from (f"{pod}: its container started {n} times" for (pod, _), n in starts.items() if n > 1)
    if len(witnesses := [pod for pod, _ in starts if pod.startswith("witness-")]) > NODE_COUNT:
        yield f"a pod that nothing touched was replaced: {witnesses}"


def no_container_is_ended(history: History) -> Iterator[str]:
    """A Job's pod is replaced, not restarted."""
    started = {uid for _, uid in history.starts}
    for pod in history.final.get("pods", ()):
        if dig(pod, "status", "phase") == "Failed" and pod["metadata"]["uid"] in started:
            end = dig((dig(pod, "status", "containerStatuses") or [{}])[0], "state", "terminated", default={})
            if not _lost_its_exit_code(pod, history):
                yield f"{_name(pod)} ran, and then failed: {end or pod['status']}"


def all_converges_and_rests(history: History) -> Iterator[str]:
    for number, recovery in enumerate(history.recoveries, 1):
        yield from (f"after healing {number}: {problem}" for problem in recovery.unconverged)
        yield from (f"after healing {number}: {key} is still written" for key in recovery.still_written)


def no_program_crashes(history: History) -> Iterator[str]:
    yield from history.crashes


OF_CLIENTS = (
    no_acknowledged_write_is_lost,
    no_swap_is_won_twice,
    no_read_is_stale,
    watches_are_whole,
    watches_agree,
)
CHECKS = (
    *OF_CLIENTS,
    nothing_is_given_twice,
    no_quota_is_exceeded,
    no_node_is_overcommitted,
    no_stateful_pod_runs_twice,
    jobs_count_exactly,
    no_container_restarts,
    no_container_is_ended,
    all_converges_and_rests,
    no_program_crashes,
)


def violations(history: History) -> dict[str, list[str]]:
    """By the name of each check that fails."""
    found = {check.__name__: list(dict.fromkeys(check(history))) for check in CHECKS}
    return {name: each for name, each in found.items() if each}
