"""Why a rollout is stuck: down the chain of owners to the pods, or to what refused them."""

from collections.abc import Sequence
from typing import cast

from kubekit.api.apps_v1 import DaemonSet, Deployment, ReplicaSet, StatefulSet
from kubekit.api.batch_v1 import CronJob, Job
from kubekit.api.core_v1 import (
    Event,
)
from kubekit.api.resources import JOBS, NODES, PODS, REPLICA_SETS, SERVICES
from kubekit.apimachinery.objects import AnyObject, annotations_of, condition_of, has_condition, labels_of
from kubekit.apimachinery.selectors import Selector
from kubekit.apimachinery.times import parse_time
from kubekit.component_helpers.pods import is_active
from kubeling.inside.reader import Reader, last_seen, namespace_of, title_of
from kubeling.inside.why.findings import Finding, counted, kubectl, note, told
from kubeling.inside.why.placement import lacks_by_node
from kubeling.inside.why.pod_specs import broken_references
from kubeling.inside.why.pods import why_pods
from kubeling.inside.why.references import missing

_TEMPLATE = "spec.template.spec"
# By a word in the API server's refusal of a pod.
_FIXES_OF_REFUSALS = {
    "must specify": f"Set the requests and limits that the quota demands, in {_TEMPLATE}.containers[].resources.",
    "exceeded quota": "Ask for fewer or smaller pods, or raise spec.hard of that ResourceQuota.",
    "PodSecurity": f"Set the fields that it names in {_TEMPLATE}, or change the namespace's pod-security labels.",
    "usage per": f"Keep {_TEMPLATE}.containers[].resources within the namespace's LimitRange.",
}


async def why_deployment(reader: Reader, deployment: Deployment) -> Finding:
    finding = _progress_of(deployment, deployment["spec"]["replicas"], "updatedReplicas", "availableReplicas")
    complete = finding.healthy
    if deployment["spec"].get("paused"):
        resume = kubectl(namespace_of(deployment), "rollout", "resume", title_of(deployment))
        finding.add([Finding("It is paused.", healthy=complete, fix=f"Run {resume}.")])
    sets = await reader.owned_by(deployment, REPLICA_SETS)
    for each in sorted(sets, key=_revision_of, reverse=True):
        if not each["spec"]["replicas"] and not each.get("status", {}).get("replicas"):
            if not complete:  # old pods that will not go hold up a Recreate
                finding.add(await why_pods(reader, await reader.owned_by(each, PODS)))
        elif not (of_set := await why_replicas(reader, each)).healthy:
            finding.add([of_set])
    if not sets:
        finding.add(told(condition_of(deployment, "ReplicaFailure"), "Change what this refusal names."))
    if not complete and has_condition(deployment, "Progressing", "False"):
        undo = kubectl(namespace_of(deployment), "rollout", "undo", title_of(deployment))
        fix = f"Mend the cause above, or go back with {undo}." if len(sets) > 1 else "Mend the cause above."
        finding.add(told(condition_of(deployment, "Progressing"), fix))
    if finding.healthy:
        finding.add(await _of_template(reader, deployment))
    return _reworded(finding)


async def why_replicas(reader: Reader, owner: ReplicaSet | StatefulSet) -> Finding:
    """For a ReplicaSet, a ReplicationController or a StatefulSet."""
    strategy = cast(StatefulSet, owner)["spec"].get("updateStrategy", {})  # only that kind has one
    rolling = strategy.get("type") == "RollingUpdate" and not strategy.get("rollingUpdate", {}).get(
        "partition"
    )
    wanted = owner["spec"]["replicas"]
    finding = _progress_of(owner, wanted, "updatedReplicas" if rolling else "", "availableReplicas")
    finding = await _with_pods(reader, owner, finding, wanted)
    if service := cast(StatefulSet, owner)["spec"].get("serviceName"):
        for absent in await missing(reader, SERVICES, namespace_of(owner), service, "spec.serviceName"):
            absent.fix = f"Create a Service {service} with clusterIP: None that selects its pods."
            finding.add([Finding("Its pods get no names in DNS.", [absent])])
        governing = await reader.find(SERVICES, namespace_of(owner), service)
        selector = governing["spec"].get("selector", {}) if governing else {}
        labels = labels_of(owner["spec"]["template"])
        # These two are added to each pod, so the template does not have them.
        own = "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"
        if any(labels.get(key) != value for key, value in selector.items() if key not in own):
            text = f"Its pods get no names in DNS, because the Service {service} does not select them."
            fix = f"Change spec.selector of that Service to {Selector.from_labels(labels)}."
            finding.add([Finding(text, fix=fix)])
    return _reworded(finding)


async def why_daemon_set(reader: Reader, owner: DaemonSet) -> Finding:
    wanted = owner.get("status", {}).get("desiredNumberScheduled", 0)
    rolling = owner.get("spec", {}).get("updateStrategy", {}).get("type") == "RollingUpdate"
    finding = _progress_of(owner, wanted, "updatedNumberScheduled" if rolling else "", "numberAvailable")
    if finding.healthy and not wanted:
        nodes = await reader.select(NODES) or []
        causes = lacks_by_node(owner["spec"]["template"], nodes, None, {}, _TEMPLATE)
        return Finding(f"{title_of(owner)} has no pods: no node suits its selector and tolerations.", causes)
    limits = owner["spec"].get("updateStrategy", {}).get("rollingUpdate", {})
    surging = limits.get("maxSurge") not in (None, 0, "0%")
    return _reworded(await _with_pods(reader, owner, finding, wanted + surging))


async def why_job(reader: Reader, job: Job) -> Finding:
    if has_condition(job, "Complete"):
        return Finding(f"{title_of(job)} has completed.", healthy=True)
    if has_condition(job, "Failed"):
        fix = "A Job that has failed never runs again. Mend the cause, delete the Job, and create it anew."
        failed = await _with_pods(reader, job, Finding(f"{title_of(job)} has failed."), 0)
        return failed.add(told(condition_of(job, "Failed"), fix))
    if job["spec"].get("suspend"):
        return _suspended(job)
    active = job["status"].get("active", 0)
    succeeded = job["status"].get("succeeded", 0)
    wanted = job["spec"]["parallelism"]
    finding = Finding(
        f"{title_of(job)} has not finished: {counted(active, 'pod')} active, {succeeded} succeeded."
    )
    finding.causes += [] if wanted else [Finding("Its parallelism is 0.", fix="Raise spec.parallelism.")]
    if "completions" in job["spec"]:
        wanted = min(wanted, job["spec"]["completions"] - succeeded)
    elif succeeded:
        wanted = 0
    finding = await _with_pods(reader, job, finding, wanted)
    finding.healthy = all(cause.healthy for cause in finding.causes) and active > 0
    return finding


async def why_cron_job(reader: Reader, cron_job: CronJob) -> Finding:
    if cron_job["spec"].get("suspend"):
        return _suspended(cron_job)
    jobs = sorted(await reader.owned_by(cron_job, JOBS), key=lambda job: job["metadata"]["creationTimestamp"])
    causes = [await why_job(reader, jobs[-1])] if jobs else []
    held_back = [
        event
        for event in await reader.events(cron_job)
        if event.get("type") == "Warning"
        or (event.get("reason") == "JobAlreadyActive" and cron_job.get("status", {}).get("active"))
    ]
    if held_back and not _created_since(held_back[-1], jobs):
        fix = "End the Job that still runs, or change spec.concurrencyPolicy or what else this names."
        causes = told(held_back[-1], fix) + causes
    if all(cause.healthy for cause in causes):
        spec = cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        causes += await broken_references(
            reader, namespace_of(cron_job), spec, f"spec.jobTemplate.{_TEMPLATE}"
        )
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
        notes = (
            [] if wanted or "replicas" not in owner["spec"] else [note("It is scaled to 0, so nothing runs.")]
        )
        return Finding(f"{title} is healthy: {counts}.", notes, healthy=True)
    return Finding(f"{title} is not complete: {counts}.")


async def _with_pods(reader: Reader, owner: AnyObject, finding: Finding, wanted: int) -> Finding:
    pods = await reader.owned_by(owner, PODS)
    if finding.healthy:
        # The counts can be right at this moment while a pod keeps restarting, or its ConfigMap is gone.
        finding.add(await why_pods(reader, filter(is_active, pods)))
        return finding.add(await _of_template(reader, owner) if finding.healthy else [])
    troubles = await why_pods(reader, pods)
    refusal = condition_of(owner, "ReplicaFailure")
    if (
        not refusal
        and sum(pod.get("status", {}).get("phase") not in ("Succeeded", "Failed") for pod in pods) < wanted
    ):
        warning = await reader.warning(owner, "FailedCreate")
        # An event outlasts its cause. But repeats are rate-limited, so an old one beats no answer.
        refusal = None if warning and troubles and _created_since(warning, pods) else warning
    if refusal:
        broken = await _of_template(reader, owner)
        fixes = (fix for word, fix in _FIXES_OF_REFUSALS.items() if word in refusal.get("message", ""))
        fix = next(fixes, "" if broken else f"Change what this refusal names, in {_TEMPLATE}.")
        finding.causes.append(Finding("It cannot create its pods.", told(refusal, fix) + broken))
    return finding.add(troubles if troubles or refusal or not wanted else await _of_template(reader, owner))


async def _of_template(reader: Reader, owner: AnyObject) -> list[Finding]:
    return await broken_references(reader, namespace_of(owner), owner["spec"]["template"]["spec"], _TEMPLATE)


def _reworded(finding: Finding) -> Finding:
    """For one whose counts are right, and that has a trouble all the same."""
    if not finding.healthy:
        finding.text = finding.text.replace(" is healthy: ", " is in trouble, although ")
    return finding


def _suspended(obj: AnyObject) -> Finding:
    resume = kubectl(namespace_of(obj), "patch", title_of(obj), "-p", '{"spec":{"suspend":false}}')
    return Finding(f"{title_of(obj)} is suspended.", fix=f"Run {resume}.")


def _created_since(event: Event, objects: Sequence[AnyObject]) -> bool:
    return any(parse_time(each["metadata"]["creationTimestamp"]) > last_seen(event) for each in objects)


def _revision_of(replica_set: ReplicaSet) -> tuple[int, str]:
    revision = annotations_of(replica_set).get("deployment.kubernetes.io/revision", "")
    return len(revision), revision
