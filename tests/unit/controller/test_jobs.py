import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.unit.controller.world import NOW, meta, names, pod, running

from kubekit.api.resources import CRON_JOBS, EVENTS, JOBS, PODS
from kubekit.apimachinery.times import format_time, parse_time
from kubekit.apimachinery.virtual_time import advance
from kubekit.component_helpers.cron import Schedule
from kubeling.controller.workloads.job.indexes import FAILURE_COUNT, INDEX, Indexes
from kubeling.controller.workloads.job.plan import plan_for
from kubeling.controller.workloads.job.tally import TRACKING


def job(status=None, restart="Never", **spec):
    template = {"spec": {"restartPolicy": restart, "containers": [{"name": "main", "image": "app"}]}}
    spec = {"parallelism": 1, "completions": 1, "backoffLimit": 6, "template": template, **spec}
    return {
        "metadata": meta("work"),
        "spec": {k: v for k, v in spec.items() if v is not None},
        "status": status or {},
    }


def worker(name, phase="Running", index=None, failures=0, tracked=True, **fields):
    annotations = {} if index is None else {INDEX: str(index), FAILURE_COUNT: str(failures)}
    return pod(name, phase, finalizers=[TRACKING] * tracked, annotations=annotations, **fields)


def reasons(plan):
    return {each["type"]: each["reason"] for each in plan.status.get("conditions", ())}


def test_a_pod_is_counted_once_wherever_the_controller_crashes():
    noted = plan_for(job(), [worker("a", "Succeeded")], NOW)
    assert (noted.status["uncountedTerminatedPods"]["succeeded"], names(noted.release)) == (["uid-a"], ["a"])
    assert plan_for(job(noted.status), [worker("a", "Succeeded")], NOW) == noted
    for pods in [worker("a", "Succeeded", tracked=False)], []:
        counted = plan_for(job(noted.status), pods, NOW)
        assert (counted.status["succeeded"], "Complete" in reasons(counted), counted.create) == (1, True, [])


@pytest.mark.parametrize(("failures", "wait"), [(1, 10), (3, 40), (9, 600)])
def test_each_failure_doubles_the_wait(failures, wait):
    pods = [worker(None, "Failed", age=0, tracked=False) for _ in range(failures)]
    assert plan_for(job(), pods, NOW).alarms == [NOW + wait]
    assert len(plan_for(job(), pods, NOW + wait).create) == 1


@pytest.mark.virtual_time
async def test_a_pod_that_was_deleted_delays_its_replacement_too():
    async with running("job") as api:
        await api.create(JOBS, job())
        await advance(0)
        [name] = names(api.all(PODS))
        await api.delete(PODS, "ns", name)
        for seconds, pods in (9, 0), (2, 1):
            await advance(seconds)
            assert len(api.all(PODS)) == pods


def test_a_disruption_can_be_ignored():
    policy = {
        "rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}]
    }
    evicted = worker("a", "Failed", status={"conditions": [{"type": "DisruptionTarget", "status": "True"}]})
    plan = plan_for(job(backoffLimit=0, podFailurePolicy=policy), [evicted], NOW)
    assert (reasons(plan), plan.release, len(plan.create)) == ({}, [evicted], 1)


@pytest.mark.parametrize(("policy", "replacements"), [("Failed", 0), ("TerminatingOrFailed", 1)])
def test_when_a_terminating_pod_is_replaced(policy, replacements):
    leaving = worker("a", deletionTimestamp=format_time(NOW))
    assert len(plan_for(job(podReplacementPolicy=policy), [leaving], NOW).create) == replacements


def test_restarts_count_against_the_backoff_limit():
    restarted = worker("a", status={"containerStatuses": [{"name": "main", "restartCount": 2}]})
    plan = plan_for(job(restart="OnFailure", backoffLimit=2), [restarted], NOW)
    assert (reasons(plan), plan.delete) == ({"FailureTarget": "BackoffLimitExceeded"}, [restarted])


def test_a_work_queue_job_starts_no_more_pods_after_one_success():
    plan = plan_for(job({"succeeded": 1}, completions=None, parallelism=3), [worker("a")], NOW)
    assert (plan.create, plan.delete, reasons(plan)) == ([], [], {})


def test_a_failed_index_hands_its_count_to_its_successor_before_it_is_released():
    indexed = job(completionMode="Indexed", backoffLimitPerIndex=1)
    failed = worker("a", "Failed", index=0)
    retry = plan_for(indexed, [failed], NOW)
    assert ([each["metadata"]["annotations"][FAILURE_COUNT] for each in retry.create], retry.release) == (
        ["1"],
        [],
    )
    assert plan_for(indexed, [failed, worker("b", index=0, failures=1)], NOW).release == [failed]
    assert plan_for(indexed, [worker("b", "Failed", index=0, failures=1)], NOW).status["failedIndexes"] == "0"


def test_a_success_policy_ends_the_other_pods_without_failing_them():
    policy = {"rules": [{"succeededIndexes": "0"}]}
    leader = job(completionMode="Indexed", completions=2, parallelism=2, successPolicy=policy)
    plan = plan_for(leader, [worker("a", "Succeeded", index=0), worker("b", index=1)], NOW)
    assert (reasons(plan), names(plan.delete)) == ({"SuccessCriteriaMet": "SuccessPolicy"}, ["b"])
    assert plan.status["uncountedTerminatedPods"]["failed"] == []


def test_index_text():
    assert str(Indexes.parse("7,0-1,2,4,x,6-9", completions=8)) == "0-2,4,6,7"


@given(st.lists(st.integers(0, 20)), st.lists(st.integers(0, 20)))
def test_intervals_behave_as_sets(ones, others):
    first, second = Indexes(), Indexes.parse(",".join(map(str, others)), 21)
    for index in ones:
        first.add(index)
    assert [index for index in range(21) if index in first] == sorted(set(ones))
    assert first.count_shared_with(second) == len(set(ones) & set(others))
    assert list((first | second).missing_below(15)) == sorted(set(range(15)) - {*ones, *others})
    assert str(Indexes.parse(str(first), 21)) == str(first)


@pytest.mark.parametrize(
    ("schedule", "zone", "expected"),
    [
        ("@daily", "UTC", "2024-03-10T00:00:00Z"),
        ("0 9 * * ?", "America/New_York", "2024-03-10T13:00:00Z"),  # the first morning of summer time
        ("0 0 */10 * sun", "UTC", "2024-03-10T00:00:00Z"),  # either day field may match
        ("@every 90m", None, "2024-03-09T19:30:00Z"),
        ("0 0 31 2 *", "UTC", None),
    ],
)
def test_the_next_time_of_a_schedule(schedule, zone, expected):
    start = parse_time("2024-03-09T18:00:00Z")
    upcoming = Schedule(schedule, zone).next_after(start, start)
    assert (upcoming and format_time(upcoming)) == expected


@pytest.mark.parametrize(
    "schedule", ["", "* * * *", "* * * * * *", "61 * * * *", "0 0 32 * *", "@often", "@every x"]
)
def test_a_bad_schedule_is_refused(schedule):
    with pytest.raises(ValueError):
        Schedule(schedule)


@pytest.mark.parametrize(("policy", "minutes"), [("Allow", [1, 2, 3]), ("Forbid", [1]), ("Replace", [3])])
@pytest.mark.virtual_time
async def test_concurrency_policies(policy, minutes):
    async with running("cronjob") as api:
        spec = {"schedule": "* * * * *", "concurrencyPolicy": policy, "jobTemplate": {"spec": job()["spec"]}}
        await api.create(CRON_JOBS, {"metadata": meta("tick"), "spec": spec})
        await advance(180)
        assert names(api.all(JOBS)) == [f"tick-{int(NOW // 60) + minute}" for minute in minutes]
        assert len(api.all(CRON_JOBS)[0]["status"]["active"]) == len(minutes)


@pytest.mark.parametrize(("deadline", "jobs"), [(10, 0), (30, 1)])
@pytest.mark.virtual_time
async def test_a_missed_time_is_made_up_for_only_within_the_deadline(deadline, jobs):
    async with running("cronjob") as api:
        spec = {"schedule": "* * * * *", "concurrencyPolicy": "Allow", "jobTemplate": {"spec": job()["spec"]}}
        await api.create(CRON_JOBS, {"metadata": meta("tick"), "spec": {**spec, "suspend": True}})
        await advance(600)  # to 20 s past a minute
        await api.patch(
            CRON_JOBS, "ns", "tick", {"spec": {"suspend": False, "startingDeadlineSeconds": deadline}}
        )
        await advance(1)
        assert len(api.all(JOBS)) == jobs


@pytest.mark.parametrize("schedule", ["* * * * *", "@every 1m"])
@pytest.mark.parametrize(
    ("minutes", "spec", "warned"),
    [(100, {}, False), (101, {}, True), (500, {"startingDeadlineSeconds": 600}, False)],
)
@pytest.mark.virtual_time
async def test_over_a_hundred_missed_times_draw_a_warning_and_one_job(schedule, minutes, spec, warned):
    async with running("cronjob") as api:
        spec = {"schedule": schedule, "suspend": True, "jobTemplate": {"spec": job()["spec"]}, **spec}
        status = {"lastScheduleTime": format_time(NOW - 60 * minutes)}
        await api.put(CRON_JOBS, {"metadata": meta("tick"), "spec": spec, "status": status})
        await api.patch(CRON_JOBS, "ns", "tick", {"spec": {"suspend": False}})
        await advance(1)
        assert len(api.all(JOBS)) == 1
        assert ("TooManyMissedTimes" in [event["reason"] for event in api.all(EVENTS)]) == warned


@pytest.mark.virtual_time
async def test_a_job_that_resumes_gets_a_new_start_time():
    async with running("job") as api:
        await api.create(JOBS, {"metadata": meta("work"), "spec": job()["spec"]})
        for suspend in True, False:
            await advance(10)
            await api.patch(JOBS, "ns", "work", {"spec": {"suspend": suspend}})
        await advance(1)
        assert parse_time(api.all(JOBS)[0]["status"]["startTime"]) == NOW + 20
