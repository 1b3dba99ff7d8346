"""Why a container does not start, ends, or fails a probe."""

import json
import re
import shlex
from dataclasses import dataclass
from typing import Literal

from kubekit.api.core_v1 import Container, ContainerStateTerminated, ContainerStatus, Event, Pod, Probe
from kubekit.api.resources import NODES, SECRETS
from kubekit.apimachinery import clock
from kubekit.apimachinery.times import parse_time
from kubekit.component_helpers.pods import containers_of, is_sidecar
from kubeling.inside.reader import Reader, last_seen, namespace_of
from kubeling.inside.why.findings import Finding, closest, counted, kubectl, note, told
from kubeling.inside.why.pod_specs import place_of
from kubeling.inside.why.ports import port_trouble
from kubeling.inside.why.references import missing

ProbeField = Literal["startupProbe", "livenessProbe", "readinessProbe"]

_IMAGE_TROUBLE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")
_LOG_LINES = 5
_LONGEST_LINE = 300
# After a restart, a container is trusted again once it has run twice as long as before, within these bounds.
_TRIAL_SECONDS = 60, 600


@dataclass
class _Case:
    """One container, with all that is known of it."""

    reader: Reader
    pod: Pod
    spec: Container
    status: ContainerStatus
    warnings: list[Event]
    path: str  # where its fields are changed, such as `spec.containers[0]`

    @property
    def subject(self) -> str:
        return f"Container {self.spec['name']}"

    def failures_of(self, probe: ProbeField, since: float = 0) -> list[Event]:
        opening = f"{probe.removesuffix('Probe').title()} probe"
        failures = [event for event in self.warnings if event.get("message", "").startswith(opening)]
        return [event for event in failures if last_seen(event) >= since]


def statuses_of(pod: Pod) -> list[ContainerStatus]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


async def why_containers(reader: Reader, pod: Pod, path: str) -> list[Finding]:
    """`path` is where the pod's spec is changed: in the pod itself, or in its owner's template."""
    specs = {each["name"]: each for each in containers_of(pod["spec"])}
    findings = []
    for status in statuses_of(pod):
        if spec := specs.get(status["name"]):
            warnings = [
                event
                for event in await reader.events(pod)
                if event.get("type") == "Warning"
                and f"{{{status['name']}}}" in event["involvedObject"].get("fieldPath", "")
            ]
            case = _Case(reader, pod, spec, status, warnings, f"{path}.{place_of(pod['spec'], spec)}")
            findings += await _why_container(case)
    return findings


async def _why_container(case: _Case) -> list[Finding]:
    state = case.status.get("state", {})
    waiting = state.get("waiting", {}).get("reason")
    restarts = counted(case.status.get("restartCount", 0), "restart")
    if waiting in _ORDINARY_WAITS:
        return []
    if waiting in _IMAGE_TROUBLE:
        return [await _why_no_image(case, waiting)]
    if waiting == "CrashLoopBackOff":
        return [await _why_ended(case, f"is in CrashLoopBackOff after {restarts}")]
    if waiting:
        said = told(state["waiting"])
        return [
            Finding(
                f"{case.subject} cannot start.",
                said,
                fix=_fix_of_start(case, state["waiting"].get("message", "")),
            )
        ]
    if "terminated" in state:
        if state["terminated"]["exitCode"] == 0 and _is_meant_to_end(case):
            return []
        return [await _why_ended(case, "has ended")]
    return await _why_running(case) if "running" in state else []


async def _why_running(case: _Case) -> list[Finding]:
    started = parse_time(case.status["state"]["running"].get("startedAt") or clock.timestamp())
    restarts = counted(case.status.get("restartCount", 0), "restart")
    ended = _last_end(case.status)
    if ended and _is_on_trial(case, ended, started):
        return [await _why_ended(case, f"runs again after {restarts}")]
    findings = []
    if case.status.get("restartCount"):
        findings.append(note(f"{case.subject} had {restarts}; {_last_exit(ended)}."))
    if not case.status.get("ready"):
        field: ProbeField = "readinessProbe" if case.status.get("started") else "startupProbe"
        if probe := case.spec.get(field):
            text = f"{case.subject} runs, but its {field.removesuffix('Probe')} probe ({_action_of(probe)})"
            return [*findings, Finding(f"{text} has not passed.", await _why_probe_fails(case, field))]
        fix = "Wait for it to end, or mend what it waits for: the pod's other containers start only then."
        return [*findings, Finding(f"{case.subject} is still running.", await _log_of(case, False), fix=fix)]
    if probe := case.spec.get("livenessProbe"):
        # It looks well until enough probes have failed. One that has outlived that time has passed them.
        period = probe.get("periodSeconds", 10)
        grace = probe.get("initialDelaySeconds", 0) + period * (probe.get("failureThreshold", 3) + 1)
        failing = case.failures_of("livenessProbe", max(started, clock.now() - 2 * period))
        untried = clock.now() - started < grace and await _is_deaf_to(case, "livenessProbe")
        if failing or untried:
            text = (
                f"{case.subject} will be restarted, because its liveness probe ({_action_of(probe)}) fails."
            )
            findings.append(Finding(text, await _why_probe_fails(case, "livenessProbe")))
    return findings


def _is_meant_to_end(case: _Case) -> bool:
    if case.spec in case.pod["spec"]["containers"]:
        return case.pod["spec"].get("restartPolicy") != "Always"
    return not is_sidecar(case.spec) or case.pod["status"].get("phase") in ("Succeeded", "Failed")


def _is_on_trial(case: _Case, ended: ContainerStateTerminated, started: float) -> bool:
    if ended.get("reason") == "Unknown":  # its node lost power, which is not its fault
        return False
    shortest, longest = _TRIAL_SECONDS
    return clock.now() - started < min(max(2 * _seconds_of(ended), shortest), longest)


def _seconds_of(ended: ContainerStateTerminated) -> float:
    began, finished = ended.get("startedAt"), ended.get("finishedAt")
    return parse_time(finished) - parse_time(began) if began and finished else 0


def _last_end(status: ContainerStatus) -> ContainerStateTerminated | None:
    return status.get("state", {}).get("terminated") or status.get("lastState", {}).get("terminated")


def _last_exit(ended: ContainerStateTerminated | None) -> str:
    if not ended:
        return "how it last ended is not known"
    details = "".join(f" ({finding.text})" for finding in told(ended))
    return f"its last exit code was {ended['exitCode']}{details}"


async def _why_ended(case: _Case, state: str) -> Finding:
    ended = _last_end(case.status)
    log = await _log_of(case, previous="terminated" not in case.status["state"])
    finding = Finding(f"{case.subject} {state}; {_last_exit(ended)}.", [*log])
    lines = "\n".join(line.text for each in log for line in each.causes)
    if ended:
        finding.causes += await _usual_cause(case, ended, lines)
    if len(finding.causes) == len(log):
        name = case.pod["metadata"]["name"]
        previous = [] if "terminated" in case.status["state"] else ["--previous"]
        command = kubectl(namespace_of(case.pod), "logs", name, "-c", case.spec["name"], *previous)
        finding.fix = f"Give the program what it asks for, in the command, args or env of {case.path}."
        finding.fix += f" {command} shows its whole log."
    return finding


async def _log_of(case: _Case, previous: bool) -> list[Finding]:
    lines = await case.reader.last_lines(case.pod, case.spec["name"], previous, _LOG_LINES)
    if lines is None and previous:  # it has been restarted since, and that run is gone
        lines = await case.reader.last_lines(case.pod, case.spec["name"], False, _LOG_LINES)
    if not lines:
        return [] if lines is None else [note("It logged nothing.")]
    return [
        Finding("The last lines of its log:", [note(f"| {line[:_LONGEST_LINE]}") for line in lines], True)
    ]


async def _usual_cause(case: _Case, ended: ContainerStateTerminated, log: str) -> list[Finding]:
    message = ended.get("message", "")
    if ended.get("reason") == "OOMKilled" or "memory limit too low" in message:
        limit = case.spec.get("resources", {}).get("limits", {}).get("memory")
        if limit:
            fix = f"Raise {case.path}.resources.limits.memory, or make the program use less."
            return [Finding(f"It was killed for using more memory than its limit, {limit}.", fix=fix)]
        fix = f"Set {case.path}.resources.requests.memory to what it needs."
        return [Finding("It was killed because its node ran out of memory.", fix=fix)]
    if ended.get("reason") in ("StartError", "ContainerCannotRun"):
        return [Finding("Its program never ran.", fix=_fix_of_start(case, message))]
    began = parse_time(ended["startedAt"]) if ended.get("startedAt") else 0
    field: ProbeField
    for field in "startupProbe", "livenessProbe":
        # A kubelet drops events that come too often, so after a kill an old failure counts too.
        since = 0 if ended["exitCode"] in (137, 143) else began
        if (probe := case.spec.get(field)) and case.failures_of(field, since):
            text = f"The kubelet stopped it, because its {field.removesuffix('Probe')} probe ({_action_of(probe)})"
            return [Finding(f"{text} failed.", await _why_probe_fails(case, field))]
    return _cause_in_exit(case, ended["exitCode"], log)


def _cause_in_exit(case: _Case, code: int, log: str) -> list[Finding]:
    command = [*case.spec.get("command", ()), *case.spec.get("args", ())]
    if len(command) > 3 and command[0].endswith("sh") and command[1] == "-c" and " " not in command[2]:
        mended = json.dumps([*command[:2], " ".join(command[2:])])
        text = f"A shell runs only the one word after -c, which is {command[2]}."
        return [Finding(text, fix=f"Write {case.path}.command as {mended}, with no args.")]
    if code == 0 and not command:
        text = "It has no command, and its image's own ends at once, as a shell with no input does."
        return [
            Finding(
                text, fix=f'Set {case.path}.command to one that keeps running, such as ["sleep", "3600"].'
            )
        ]
    if code == 0:
        text = "Its command ends without an error, but the restartPolicy Always expects it to run for ever."
        fix = f"Keep the program in the foreground in {case.path}.command. For work that ends, use a Job."
        return [Finding(text, fix=fix)]
    if code in (126, 127):
        text = "The shell could not find or run a program of its command."
        return [Finding(text, fix=f"Correct {case.path}.command, or use an image that has the program.")]
    for pattern, text, fix in (
        (
            "address (already )?in use",
            "Its port is taken. All the containers of a pod share one address.",
            f"Give it another port, in {case.path}.command or its configuration.",
        ),
        (
            "read-only file system",
            "It writes to a place that is read-only.",
            f"Mount an emptyDir volume there, in {case.path}.volumeMounts.",
        ),
        (
            "permission denied|operation not permitted",
            "Its user lacks a right that it needs.",
            f"Change {case.path}.securityContext, or use a port above 1023 and a folder that it may write to.",
        ),
    ):
        if re.search(pattern, log, re.IGNORECASE):
            return [Finding(text, fix=fix)]
    return []


def _fix_of_start(case: _Case, message: str) -> str:
    command = case.spec.get("command") or case.spec.get("args") or [""]
    if "runAsNonRoot" in message or "non-root" in message:
        return (
            f"It would run as root, which runAsNonRoot forbids. Set {case.path}.securityContext.runAsUser"
            " to a number other than 0, such as 1000."
        )
    if "not found" in message or "no such file" in message or "couldn't find key" in message:
        if "exec" not in message:
            return "Create what it names, or correct the name."
        if " " not in command[0].strip():
            return f"Its image has no such program. Correct {case.path}.command, or use another image."
        try:
            words = shlex.split(command[0])
        except ValueError:
            words = []
        if not words or re.search(r"[;&|<>$*]", command[0]):
            words = ["sh", "-c", command[0]]
        return (
            "The command is written as one word, so all of it is taken for the program's name."
            f" Write {case.path}.command as {json.dumps([*words, *command[1:]])}."
        )
    if "no command" in message:
        return f"Its image has no command of its own. Set {case.path}.command."
    return f"Change the field of {case.path} that this message is about."


async def _why_no_image(case: _Case, reason: str) -> Finding:
    image = case.spec["image"]
    pulls = [event for event in case.warnings if "pull image" in event.get("message", "")]
    causes = told(pulls[-1] if pulls else case.status["state"]["waiting"])
    for number, secret in enumerate(case.pod["spec"].get("imagePullSecrets", ())):
        field = f"imagePullSecrets[{number}].name"
        causes += await missing(case.reader, SECRETS, namespace_of(case.pod), secret.get("name", ""), field)
    node = await case.reader.find(NODES, "", case.pod["spec"].get("nodeName", "")) or {}
    present = [name for each in node.get("status", {}).get("images", ()) for name in each.get("names") or ()]
    if image in present:
        fix = f"Its node has the image already. Set {case.path}.imagePullPolicy to IfNotPresent."
    elif meant := closest(image, (name for name in present if "sha256:" not in name)):
        fix = f"Correct {case.path}.image. Did you mean {meant}, which its node has?"
    else:
        fix = (
            f"Correct {case.path}.image. In a lab with no registry, add the image with `kubeling image load`."
        )
    return Finding(f"{case.subject} cannot get its image {image} ({reason}).", causes, fix=fix)


async def _is_deaf_to(case: _Case, field: ProbeField) -> bool:
    """One that listens on nothing yet may still be starting."""
    return bool(await _wrong_port(case, field)) and await case.reader.sockets(case.pod) != []


async def _wrong_port(case: _Case, field: ProbeField) -> list[Finding]:
    probe = case.spec[field]
    action: Literal["httpGet", "tcpSocket", "grpc"]
    for action in "httpGet", "tcpSocket", "grpc":
        if action in probe and not probe[action].get("host"):
            place = f"{case.path}.{field}.{action}.port"
            port = probe[action]["port"]
            return await port_trouble(case.reader, [case.pod], port, "TCP", "The probe's port", place)
    return []


async def _why_probe_fails(case: _Case, field: ProbeField) -> list[Finding]:
    failures = case.failures_of(field)
    said = told(failures[-1]) if failures else []
    message = said[0].text if said else ""
    place = f"{case.path}.{field}"
    if "statuscode" in message:
        fix = f"Change {place}.httpGet.path to a page that the program serves, or mend the program."
    elif wrong_port := await _wrong_port(case, field):
        return said + wrong_port
    elif "exec" in case.spec[field]:
        fix = f"Change {place}.exec.command, or bring about what it tests for."
    else:
        fix = f"Correct {place}. If the program is only slow, raise its failureThreshold or timeoutSeconds."
    return told(failures[-1], fix) if failures else [Finding("No failure is recorded yet.", fix=fix)]


def _action_of(probe: Probe) -> str:
    if "exec" in probe:
        return " ".join(probe["exec"].get("command", ()))
    if "httpGet" in probe:
        return f"GET {probe['httpGet'].get('path', '/')} on port {probe['httpGet']['port']}"
    return f"port {probe.get('tcpSocket', {}).get('port') or probe.get('grpc', {}).get('port')}"
