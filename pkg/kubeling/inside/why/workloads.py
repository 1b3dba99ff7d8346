"""Why a rollout is stuck: down the chain of owners to the pods, or to what refused them."""

from kubekit.api.resources import JOBS, PODS, REPLICA_SETS
from kubekit.apimachinery.objects import Object, annotations_of, condition_of, dig, has_condition
from kubeling.inside.reader import Reader, title_of
from kubeling.inside.why.findings import Finding, told
from kubeling.inside.why.pods import why_pods


async def why_deployment(reader: Reader, deployment: Object) -> Finding:
    finding = _progress_of(
        deployment, dig(deployment, "spec", "replicas"), "updatedReplicas", "availableReplicas"
    )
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


async def why_replicas(reader: Reader, owner: Object) -> Finding:
    """For a ReplicaSet, a ReplicationController or a StatefulSet."""
    rolling = dig(owner, "spec", "updateStrategy", "type") == "RollingUpdate"
    rolling = rolling and not dig(owner, "spec", "updateStrategy", "rollingUpdate", "partition")
    wanted = dig(owner, "spec", "replicas")
    finding = _progress_of(owner, wanted, "updatedReplicas" if rolling else "", "availableReplicas")
    return await _with_pods(reader, owner, finding, wanted)


async def why_daemon_set(reader: Reader, owner: Object) -> Finding:
    wanted = dig(owner, "status", "desiredNumberScheduled", default=0)
    rolling = dig(owner, "spec", "updateStrategy", "type") == "RollingUpdate"
    finding = _progress_of(owner, wanted, "updatedNumberScheduled" if rolling else "", "numberAvailable")
    return await _with_pods(reader, owner, finding, wanted)


async def why_job(reader: Reader, job: Object) -> Finding:
    if has_condition(job, "Complete"):
        return Finding(f"{title_of(job)} has completed.", healthy=True)
    if has_condition(job, "Failed"):
        return await _with_pods(
            reader, job, Finding(f"{title_of(job)} has failed.", told(condition_of(job, "Failed"))), 0
        )
    if job["spec"].get("suspend"):
        return Finding(f"{title_of(job)} is suspended.")
    finding = await _with_pods(reader, job, Finding(f"{title_of(job)} has not finished."), 1)
    finding.healthy = not finding.causes and bool(dig(job, "status", "active"))
    return finding


async def why_cron_job(reader: Reader, cron_job: Object) -> Finding:
    if cron_job["spec"].get("suspend"):
        return Finding(f"{title_of(cron_job)} is suspended.")
    jobs = sorted(await reader.owned_by(cron_job, JOBS), key=lambda job: job["metadata"]["creationTimestamp"])
    causes = [await why_job(reader, jobs[-1])] if jobs else told(await reader.warning(cron_job))
    last = dig(cron_job, "status", "lastScheduleTime")
    text = f"{title_of(cron_job)} {f'last ran at {last}' if last else 'has not run yet'}."
    return Finding(text, causes, healthy=all(cause.healthy for cause in causes))


def _progress_of(owner: Object, wanted: int, updated_field: str, available_field: str) -> Finding:
    status, title = owner.get("status", {}), title_of(owner)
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


async def _with_pods(reader: Reader, owner: Object, finding: Finding, wanted: int) -> Finding:
    if finding.healthy:
        return finding
    pods = await reader.owned_by(owner, PODS)
    refusal = condition_of(owner, "ReplicaFailure")
    if refusal or len(pods) < wanted:
        refusals = told(refusal or await reader.warning(owner, "FailedCreate"))
        finding.causes += [Finding("It cannot create its pods.", refusals)] * bool(refusals)
    finding.causes += await why_pods(reader, pods)
    return finding


def _revision_of(replica_set: Object) -> tuple[int, str]:
    revision = annotations_of(replica_set).get("deployment.kubernetes.io/revision", "")
    return len(revision), revision
