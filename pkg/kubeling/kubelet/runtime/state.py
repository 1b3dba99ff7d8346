"""What the runtime holds of one pod, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

# Upstream's labels, so that crictl can tell whose a container is.
POD_UID = "io.kubernetes.pod.uid"
POD_NAME = "io.kubernetes.pod.name"
POD_NAMESPACE = "io.kubernetes.pod.namespace"
CONTAINER_NAME = "io.kubernetes.container.name"
GRACE_PERIOD = "io.kubernetes.pod.terminationGracePeriod"
# Kept with the container, so that a restarted kubelet decides as the last one would have.
SPEC_HASH = "io.kubeling.container.hash"
RESTART_DELAY = "io.kubeling.container.restartDelay"
RESOURCES = "io.kubeling.container.resources"


@dataclass(frozen=True)
class Sandbox:
    id: str
    attempt: int
    ready: bool
    addresses: tuple[str, ...] = ()


@dataclass(frozen=True)
class Instance:
    """One run of one container."""

    id: str
    name: str
    sandbox_id: str
    attempt: int
    state: Literal["created", "running", "exited", "unknown"]
    image: str = ""
    image_ref: str = ""
    started_at: float = 0
    finished_at: float = 0
    exit_code: int = 0
    reason: str = ""
    message: str = ""
    annotations: Mapping[str, str] = field(default_factory=dict)

    @property
    def running(self) -> bool:
        return self.state == "running"


@dataclass(frozen=True)
class PodState:
    """Both lists have the newest first."""

    sandboxes: tuple[Sandbox, ...] = ()
    instances: tuple[Instance, ...] = ()

    @property
    def sandbox(self) -> Sandbox | None:
        return self.sandboxes[0] if self.sandboxes else None

    @property
    def live_sandbox(self) -> Sandbox | None:
        return self.sandbox if self.sandbox and self.sandbox.ready else None

    @property
    def alive(self) -> list[Instance]:
        """Those that run, or might."""
        return [instance for instance in self.instances if instance.state in ("running", "unknown")]

    def runs_of(self, name: str) -> list[Instance]:
        return [instance for instance in self.instances if instance.name == name]

    def latest(self, name: str) -> Instance | None:
        return next((instance for instance in self.instances if instance.name == name), None)
