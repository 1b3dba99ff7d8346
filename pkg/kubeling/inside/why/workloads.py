"""Why a rollout is stuck: down the chain of owners to the pods, or to what refused them."""

from collections.abc import Sequence
from typing import cast

from kubekit.api.apps_v1 import DaemonSet, Deployment, ReplicaSet, StatefulSet
from kubekit.api.batch_v1 import CronJob, Job
from kubekit.api.core_v1 import (
    Event,
)
from kubekit.api.resources import JOBS, NODES, PODS, REPLICA_SETS
from kubekit.apimachinery.objects import AnyObject, annotations_of, condition_of, has_condition
from kubekit.apimachinery.times import parse_time
from kubeling.inside.reader import Reader, last_seen, title_of
from kubeling.inside.why.findings import Finding, counted, told
from kubeling.inside.why.placement import lacks_by_node
from kubeling.inside.why.pods import why_pods


async def why_deployment(reader: Reader, deployment: Deployment) -> Finding:
    finding = _progress_of(deployment, deployment["spec"]["replicas"], "updatedReplicas", "availableReplicas")
    if finding.healthy:
        return finding
    if deployment["spec"].get("paused"):
        finding.causes.append(Finding("It is paused; `kubectl rollout resume` lets it go on."))
    if has_condition(deployment, "Progressing", "False"):
        finding.causes += told(condition_of(deployment, "Progressing"))
    sets = await reader.owned_by(deployment, REPLICA_SETS)
    for each in sorted(sets, key=_revision_of, reverse=True):
        if not (of_set := await why_replicas(reader, each)).healthy:
            finding.causes.append(of_set)
        elif not each["spec"]["replicas"]:  # old pods that will not go hold up a Recreate
            finding.causes += await why_pods(reader, await reader.owned_by(each, PODS))
    if not sets:
        finding.causes += told(condition_of(deployment, "ReplicaFailure"))
    return finding


async def why_replicas(reader: Reader, owner: ReplicaSet | StatefulSet) -> Finding:
    """For a ReplicaSet, a ReplicationController or a StatefulSet."""
    strategy = cast(StatefulSet, owner)["spec"].get("updateStrategy", {})  # only that kind has one
    rolling = strategy.get("type") == "RollingUpdate" and not strategy.get("rollingUpdate", {}).get(
        "partition"
    )
    wanted = owner["spec"]["replicas"]
    finding = _progress_of(owner, wanted, "updatedReplicas" if rolling else "", "availableReplicas")
    return await _with_pods(reader, owner, finding, wanted)


async def why_daemon_set(reader: Reader, owner: DaemonSet) -> Finding:
    wanted = owner.get("status", {}).get("desiredNumberScheduled", 0)
    rolling = owner.get("spec", {}).get("updateStrategy", {}).get("type") == "RollingUpdate"
    finding = _progress_of(owner, wanted, "updatedNumberScheduled" if rolling else "", "numberAvailable")
    if finding.healthy and not wanted:
        nodes = await reader.select(NODES) or []
        causes = lacks_by_node(owner["spec"]["template"], nodes, None, {})
        return Finding(f"{title_of(owner)} has no pods: no node suits its selector and tolerations.", causes)
    limits = owner["spec"].get("updateStrategy", {}).get("rollingUpdate", {})
    surging = limits.get("maxSurge") not in (None, 0, "0%")
    return await _with_pods(reader, owner, finding, wanted + surging)


async def why_job(reader: Reader, job: Job) -> Finding:
    if has_condition(job, "Complete"):
        return Finding(f"{title_of(job)} has completed.", healthy=True)
    if has_condition(job, "Failed"):
        return await _with_pods(
            reader, job, Finding(f"{title_of(job)} has failed.", told(condition_of(job, "Failed"))), 0
        )
    if job["spec"].get("suspend"):
        return Finding(f"{title_of(job)} is suspended.")
    active = job["status"].get("active", 0)
    succeeded = job["status"].get("succeeded", 0)
    wanted = job["spec"]["parallelism"]
    finding = Finding(
        f"{title_of(job)} has not finished: {counted(active, 'pod')} active, {succeeded} succeeded."
    )
    finding.causes += [Finding("Its parallelism is 0.")] * (not wanted)
    if "completions" in job["spec"]:
        wanted = min(wanted, job["spec"]["completions"] - succeeded)
    elif succeeded:
        wanted = 0
    finding = await _with_pods(reader, job, finding, wanted)
    finding.healthy = not finding.causes and active > 0
    return finding


async def why_cron_job(reader: Reader, cron_job: CronJob) -> Finding:
    if cron_job["spec"].get("suspend"):
        return Finding(f"{title_of(cron_job)} is suspended.")
    jobs = sorted(await reader.owned_by(cron_job, JOBS), key=lambda job: job["metadata"]["creationTimestamp"])
    causes = [await why_job(reader, jobs[-1])] if jobs else []
    held_back = [
        event
        for event in await reader.events(cron_job)
        if event.get("type") == "Warning"
        or (event.get("reason") == "JobAlreadyActive" and cron_job.get("status", {}).get("active"))
    ]
    if held_back and not _created_since(held_back[-1], jobs):
        causes = told(held_back[-1]) + causes
    last = cron_job.get("status", {}).get("lastScheduleTime")
    text = f"{title_of(cron_job)} {f'last ran at {last}' if last else 'has not run yet'}."
    return Finding(text, causes, healthy=all(cause.healthy for cause in causes))


def _progress_of(owner: AnyObject, wanted: int, updated_field: str, available_field: str) -> Finding:
    status = owner.get("status", {})
    title = title_of(owner)
    available = status.get(available_field, 0)
    updated = status.get(updated_field, 0) if updated_field else wanted
    counts = f"{available} of {wanted} pods are available" + (
        f", {updated} up to date" if updated_field else ""
    )
    if status.get("observedGeneration", 0) < owner["metadata"].get("generation", 0):
        return Finding(f"{title} has a change that its controller has not finished with: {counts}.")
    if min(available, updated) >= wanted >= status.get("replicas", 0):
        return Finding(f"{title} is healthy: {counts}.", healthy=True)
    return Finding(f"{title} is not complete: {counts}.")


async def _with_pods(reader: Reader, owner: AnyObject, finding: Finding, wanted: int) -> Finding:
    if finding.healthy:
        return finding
    pods = await reader.owned_by(owner, PODS)
    troubles = await why_pods(reader, pods)
    refusal = condition_of(owner, "ReplicaFailure")
    if (
        not refusal
        and sum(pod.get("status", {}).get("phase") not in ("Succeeded", "Failed") for pod in pods) < wanted
    ):
        warning = await reader.warning(owner, "FailedCreate")
        # An event outlasts its cause. But repeats are rate-limited, so an old one beats no answer.
        refusal = None if warning and troubles and _created_since(warning, pods) else warning
    finding.causes += [Finding("It cannot create its pods.", told(refusal))] * bool(refusal) + troubles
    return finding


def _created_since(event: Event, objects: Sequence[AnyObject]) -> bool:
    return any(parse_time(each["metadata"]["creationTimestamp"]) > last_seen(event) for each in objects)


def _revision_of(replica_set: ReplicaSet) -> tuple[int, str]:
    revision = annotations_of(replica_set).get("deployment.kubernetes.io/revision", "")
    return len(revision), revision
