from kubekit.apimachinery.objects import condition_of, has_condition
from tests.integration.controllers.builders import (
    is_serving,
    manifest,
    reports,
    wait_for_event,
)
from tests.manifests import pod_spec


def job(exit_code=None, **spec):
    annotations = {} if exit_code is None else {"kubeling.io/exit-code": str(exit_code)}
    template = {"metadata": {"annotations": annotations}, "spec": pod_spec(restartPolicy="Never")}
    return manifest("batch/v1", "Job", template=template, **spec)


def test_each_pod_is_counted_once_and_then_released(ns):
    ns.create(job(0, completions=7, parallelism=3))
    status = ns.wait("jobs", "web", "Complete")["status"]
    assert (status["succeeded"], status["uncountedTerminatedPods"], status["ready"]) == (7, {}, 0)
    assert [each["type"] for each in status["conditions"]] == ["SuccessCriteriaMet", "Complete"]
    pods = ns.list("pods")
    assert len(pods) == 7 and not any("finalizers" in pod["metadata"] for pod in pods)


def test_a_pod_that_is_deleted_while_it_runs_counts_as_failed(ns):
    ns.create(job(backoffLimit=0))
    [pod] = ns.wait_all("pods", lambda pods: is_serving(pods[0]))
    ns.delete("pods", pod["metadata"]["name"], grace_seconds=0)
    failed = ns.wait("jobs", "web", "Failed")
    assert (failed["status"]["failed"], condition_of(failed, "Failed")["reason"]) == (
        1,
        "BackoffLimitExceeded",
    )
    assert not ns.list("pods")


def test_the_failure_policy_can_fail_a_job_at_once(ns):
    rule = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}}
    ns.create(job(42, podFailurePolicy={"rules": [rule]}))
    assert condition_of(ns.wait("jobs", "web", "Failed"), "Failed")["reason"] == "PodFailurePolicy"


def test_a_deadline_ends_a_job_and_its_pods(ns):
    ns.create(job(activeDeadlineSeconds=2))
    assert condition_of(ns.wait("jobs", "web", "Failed"), "Failed")["reason"] == "DeadlineExceeded"
    ns.wait_all("pods", lambda pods: not pods)


def test_indexes_succeed_and_fail_each_by_itself(ns):
    ns.create(job(completionMode="Indexed", completions=4, parallelism=4, backoffLimitPerIndex=0))
    pods = ns.wait_all("pods", lambda pods: len(pods) == 4 and all(map(is_serving, pods)))
    assert [pod["spec"]["hostname"] for pod in pods] == ["web-0", "web-1", "web-2", "web-3"]
    for pod, exit_code in zip(pods, [0, 0, 0, 1], strict=True):
        ns.finish_pod(pod["metadata"]["name"], exit_code)
    failed = ns.wait("jobs", "web", "Failed")
    assert reports(completedIndexes="0-2", failedIndexes="3", succeeded=3, failed=1)(failed)
    assert condition_of(failed, "Failed")["reason"] == "FailedIndexes"


def test_suspending_takes_the_pods_away_without_counting_them(ns):
    ns.create(job(parallelism=2, backoffLimit=0))
    ns.wait("jobs", "web", reports(ready=2))
    ns.patch("jobs", "web", {"spec": {"suspend": True}})
    ns.wait_all("pods", lambda pods: not pods)
    ns.patch("jobs", "web", {"spec": {"suspend": False}})
    resumed = ns.wait("jobs", "web", reports(ready=2))
    assert has_condition(resumed, "Suspended", "False") and "failed" not in resumed["status"]


def test_a_deleted_job_leaves_no_finalizer_behind(ns):
    ns.create(job())
    ns.wait("jobs", "web", reports(active=1))
    ns.delete("jobs", "web", propagation="Foreground")
    ns.wait_gone("jobs", "web")
    assert not ns.list("pods")


def test_a_finished_job_goes_after_its_ttl(ns):
    ns.create(job(0, ttlSecondsAfterFinished=1))
    ns.wait_gone("jobs", "web")
    assert not ns.list("pods") and wait_for_event(ns, "Completed")


def test_a_cron_job_makes_up_for_the_last_missed_time_and_trims_its_history(ns):
    spec = {"schedule": "30 6 1 1 *", "timeZone": "Asia/Tokyo", "successfulJobsHistoryLimit": 0}
    ns.create(manifest("batch/v1", "CronJob", jobTemplate={"spec": job(0)["spec"]}, **spec))
    ns.patch(
        "cronjobs", "web", {"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}}, subresource="status"
    )
    status = ns.wait("cronjobs", "web", lambda cron: cron["status"]["lastSuccessfulTime"])["status"]
    assert status["lastScheduleTime"].endswith("-12-31T21:30:00Z") and "active" not in status
    ns.wait_all("jobs", lambda jobs: not jobs)


def test_the_oldest_finished_pods_go_when_there_are_too_many(ns):
    ns.create(job(0, completions=45, parallelism=45))
    ns.wait("jobs", "web", "Complete")
    ns.wait_all("pods", lambda pods: len(pods) <= 40)
    assert ns.get("jobs", "web")["status"]["succeeded"] == 45
