"""Jobs and CronJobs."""

import pytest

from conformance_tests.manifests import IDLE, cron_job, job, manifest, mounted, pod_spec
from conformance_tests.space import names_of, status_of, uids_of

covers = pytest.mark.covers
INDEXED = {"completionMode": "Indexed", "completions": 3, "parallelism": 3}


def ended(ns, condition, manifest_of_job):
    ns.create(manifest_of_job)
    status = ns.wait("jobs", "j", condition)["status"]
    return status | {
        "reason": next(each.get("reason") for each in status["conditions"] if each["type"] == condition)
    }


def on_exit_code(action):
    return {"rules": [{"action": action, "onExitCodes": {"operator": "In", "values": [42]}}]}


@covers("should run a job to completion when tasks sometimes fail and are locally restarted")
def test_a_container_that_fails_once_is_restarted_in_its_pod(ns):
    flaky = job("j", "", completions=2, parallelism=2)
    script = "test -e /v/tried || { touch /v/tried; exit 1; }"
    flaky["spec"]["template"]["spec"] = pod_spec(
        script, restartPolicy="OnFailure", **mounted(v={"emptyDir": {}})
    )
    assert ended(ns, "Complete", flaky)["succeeded"] == 2
    assert [status_of(each)["restartCount"] for each in ns.list("pods")] == [1, 1]


@covers("should create pods for an Indexed job with completion indexes and specified hostname")
def test_each_index_has_its_number_and_host_name(ns):
    assert (
        ended(ns, "Complete", job("j", "echo $JOB_COMPLETION_INDEX $(hostname)", **INDEXED))[
            "completedIndexes"
        ]
        == "0-2"
    )
    assert sorted(ns.logs(name) for name in names_of(ns.list("pods"))) == ["0 j-0\n", "1 j-1\n", "2 j-2\n"]


@covers("should adopt matching orphans and release non-matching pods", "Job should delete a job")
def test_a_job_adopts_releases_and_takes_its_pods_along(ns):
    ns.create(job("j", IDLE))
    [name] = names_of(ns.live_pods(1, "j"))
    ns.patch("pods", name, {"metadata": {"ownerReferences": None}})
    ns.wait("pods", name, lambda obj: obj["metadata"]["ownerReferences"][0]["kind"] == "Job")
    ns.patch("pods", name, {"metadata": {"labels": None}})
    ns.wait("pods", name, lambda obj: not obj["metadata"].get("ownerReferences"))
    ns.live_pods(1, "j")
    ns.delete("jobs", "j", propagation="Background")
    ns.wait_all("pods", lambda pods: names_of(pods) == [name])


@covers("should allow to use the pod failure policy on exit code to fail the job early")
def test_an_exit_code_can_fail_the_job_at_once(ns):
    status = ended(ns, "Failed", job("j", "exit 42", podFailurePolicy=on_exit_code("FailJob")))
    assert (status["reason"], status["failed"]) == ("PodFailurePolicy", 1)


@covers("should allow to use a pod failure policy to ignore failure matching on DisruptionTarget condition")
def test_an_eviction_need_not_count_as_a_failure(ns):
    policy = {
        "rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}]
    }
    script = "trap 'exit 1' TERM; until test -e /tmp/done; do sleep 1; done"
    ns.create(job("j", script, backoffLimit=0, podFailurePolicy=policy))
    [first] = names_of(ns.live_pods(1, "j"))
    ns.request("POST", ns.path("pods", first, "eviction"), manifest("policy/v1/Eviction", first))
    ns.wait_gone("pods", first)
    ns.shell(names_of(ns.live_pods(1, "j"))[0], "touch /tmp/done")
    assert "failed" not in ns.wait("jobs", "j", "Complete")["status"]


@covers("should execute all indexes despite some failing when using backoffLimitPerIndex")
def test_the_other_indexes_go_on_when_one_gives_up(ns):
    status = ended(
        ns, "Failed", job("j", "test $JOB_COMPLETION_INDEX != 1", backoffLimitPerIndex=1, **INDEXED)
    )
    assert (status["completedIndexes"], status["failedIndexes"], status["failed"]) == ("0,2", "1", 2)


@covers("should mark indexes as failed when the FailIndex action is matched in podFailurePolicy")
def test_an_exit_code_can_fail_one_index_at_once(ns):
    script = "test $JOB_COMPLETION_INDEX != 0 || exit 42"
    status = ended(
        ns,
        "Failed",
        job("j", script, backoffLimitPerIndex=1, podFailurePolicy=on_exit_code("FailIndex"), **INDEXED),
    )
    assert (status["completedIndexes"], status["failedIndexes"], status["failed"]) == ("1,2", "0", 1)


@covers("should terminate job execution when the number of failed indexes exceeds maxFailedIndexes")
def test_too_many_failed_indexes_end_the_job(ns):
    status = ended(
        ns,
        "Failed",
        job("j", "false", backoffLimitPerIndex=0, maxFailedIndexes=0, **INDEXED | {"parallelism": 1}),
    )
    assert (status["reason"], status["failed"]) == ("MaxFailedIndexesExceeded", 1)


@pytest.mark.parametrize(
    ("rule", "last_to_succeed"),
    [
        pytest.param(
            {"succeededCount": 3}, 2, id="all", marks=covers("should succeeded when all indexes succeeded")
        ),
        pytest.param(
            {"succeededCount": 1}, 0, id="count", marks=covers("succeededCount rule should succeeded")
        ),
        pytest.param(
            {"succeededIndexes": "0"}, 0, id="indexes", marks=covers("succeededIndexes rule should succeeded")
        ),
    ],
)
def test_a_success_policy_ends_the_job(ns, rule, last_to_succeed):
    script = f"test $JOB_COMPLETION_INDEX -le {last_to_succeed} || sleep 100000"
    status = ended(ns, "Complete", job("j", script, successPolicy={"rules": [rule]}, **INDEXED))
    assert (status["reason"], status["succeeded"], status.get("active")) == (
        "SuccessPolicy",
        last_to_succeed + 1,
        None,
    )


@covers(
    "should schedule multiple jobs concurrently",
    "should not schedule jobs when suspended",
    "should not schedule new jobs when ForbidConcurrent",
    "should replace jobs when ReplaceConcurrent",
)
def test_two_minutes_in_the_life_of_four_cron_jobs(ns):
    def jobs_of(name):
        return [each for each in ns.list("jobs") if each["metadata"]["name"].startswith(name)]

    ns.create(cron_job("suspended", suspend=True))
    for policy in "Forbid", "Replace", "Allow":
        ns.create(cron_job(policy.lower(), concurrencyPolicy=policy))
    for name in "forbid", "replace", "allow":
        ns.wait("cronjobs", name, lambda obj: obj["status"]["active"])
    forbidding = uids_of(jobs_of("forbid"))
    replaced = uids_of(jobs_of("replace"))
    ns.wait("cronjobs", "allow", lambda obj: len(obj["status"]["active"]) >= 2)
    ns.wait("cronjobs", "replace", lambda obj: obj["status"]["active"][0]["uid"] not in replaced)
    ns.wait_all("jobs", lambda found: not uids_of(found) & replaced)
    assert len(jobs_of("replace")) == len(forbidding) == 1
    assert uids_of(jobs_of("forbid")) == forbidding
    assert jobs_of("suspended") == []
