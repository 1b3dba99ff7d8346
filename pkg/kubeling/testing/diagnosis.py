"""What a failed test prints: the events, pod states and log tails that may explain it."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import Object, dig, has_condition
from kubeling.lab.programs.processes import log_tail

_MOST_EVENTS = 30
_MOST_PODS = 30
_MOST_POD_LOGS = 5
_LOG_LINES = 10
_SEARCHED_LINES = 300


class Namespace(Protocol):
    """What we read of the harness's `Objects`."""

    @property
    def namespace(self) -> str: ...

    def list(self, kind: str) -> Sequence[Object]: ...

    def logs(self, pod: str, container: str, *, tail: int) -> str: ...


def describe_namespace(objects: Namespace) -> Iterator[tuple[str, str]]:
    """Titles and texts."""
    try:
        events = sorted(objects.list("events"), key=lambda event: int(event["metadata"]["resourceVersion"]))
        # Those in trouble first.
        pods = sorted(objects.list("pods"), key=lambda pod: has_condition(pod, "Ready"))
    except ApiError as error:
        yield f"namespace {objects.namespace}", f"cannot be read: {error}"
        return
    events = [e for e in events if (e["involvedObject"].get("kind"), e.get("type")) != ("Node", "Normal")]
    if events:
        yield f"events in {objects.namespace}", "\n".join(map(_event_line, events[-_MOST_EVENTS:]))
    if pods:
        yield (
            f"pods in {objects.namespace}",
            "\n".join(line for p in pods[:_MOST_PODS] for line in _pod_lines(p)),
        )
    for pod in pods[:_MOST_POD_LOGS]:
        for status in _container_statuses(pod):
            with contextlib.suppress(ApiError):
                if text := objects.logs(pod["metadata"]["name"], status["name"], tail=_LOG_LINES).rstrip():
                    yield f"log of {pod['metadata']['name']}/{status['name']}", text


def describe_components(logs: Path) -> Iterator[tuple[str, str]]:
    """The last warnings and errors of each of the lab's programs."""
    for log in sorted(logs.glob("*.log")):
        lines = [line for line in log_tail(log, _SEARCHED_LINES).splitlines() if _is_complaint(line)]
        if lines:
            yield f"complaints in {log.name}", "\n".join(line[:400] for line in lines[-_LOG_LINES:])


def _is_complaint(line: str) -> bool:
    return (line[:1] in ("W", "E", "F") and line[1:5].isdigit()) or line.startswith("error: ")


def _event_line(event: Object) -> str:
    subject = event["involvedObject"]
    count = event.get("series", event).get("count", 1)
    what = f"{subject.get('kind', '')}/{subject.get('name', '')}: {event.get('message', '')}"
    return f"{event.get('type', ''):<8}{event.get('reason', ''):<22} {what}" + (
        f" (x{count})" if count > 1 else ""
    )


def _container_statuses(pod: Object) -> list[Object]:
    return [s for name in ("initContainerStatuses", "containerStatuses") for s in pod["status"].get(name, ())]


def _pod_lines(pod: Object) -> Iterator[str]:
    yield f"{pod['metadata']['name']}: {pod['status'].get('phase')} on {pod['spec'].get('nodeName', 'no node')}"
    for condition in pod["status"].get("conditions", ()):
        if condition["status"] != "True" and "message" in condition:
            yield f"  not {condition['type']}: {condition['message']}"
    for status in _container_statuses(pod):
        for state, details in status.get("state", {}).items():
            told = (
                f"{key} {dig(details, key)}" for key in ("reason", "exitCode", "message") if key in details
            )
            yield f"  {status['name']}: {', '.join([state, *told])}; {status['restartCount']} restarts"
