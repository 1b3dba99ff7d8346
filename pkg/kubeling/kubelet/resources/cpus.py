"""The CPU manager. Its static policy gives whole CPUs to Guaranteed containers, and the rest to the others."""

from collections.abc import Callable, Collection
from pathlib import Path

from kubekit.api.core_v1 import Container, Pod
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.pod_resources import qos_class
from kubeling.kubelet.config import ResourceSettings
from kubeling.kubelet.resources.assignments import Assignments


def parse_cpu_list(text: str) -> set[int]:
    """Such as `0-2,5`."""
    spans = (part.split("-") for part in text.strip().split(",") if part)
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}


def own_cpu_count(pod: Pod, container: Container) -> int:
    request = Quantity.parse(container.get("resources", {}).get("requests", {}).get("cpu", "0"))
    return request.value if request.millis % 1000 == 0 and qos_class(pod["spec"]) == "Guaranteed" else 0


class CpuManager:
    def __init__(
        self,
        settings: ResourceSettings,
        cpus: Collection[int],
        reserved: Quantity,
        root_dir: Path,
        pool_changed: Callable[[], None],
    ) -> None:
        self.is_static = settings.cpu_manager_policy == "static"
        self._pool_changed = pool_changed
        # Threads of one core side by side, so that a container gets whole cores where it can.
        self._cpus = sorted(cpus, key=lambda cpu: (min(_siblings(cpu)), cpu)) if self.is_static else []
        self._reserved = parse_cpu_list(settings.reserved_cpus) or set(self._cpus[: reserved.value])
        self._assignments = Assignments(root_dir / "cpu_assignments.json")

    def admit(self, pod: Pod) -> None:
        """Raises Shortage."""

        def wanted(container: Container) -> dict[str, int]:
            return {"cpu": count} if (count := own_cpu_count(pod, container)) else {}

        stock = [str(cpu) for cpu in self._cpus if cpu not in self._reserved]
        if self.is_static and self._assignments.assign(pod, wanted, lambda _: stock):
            self._pool_changed()

    def has_own_cpus(self, pod: Pod, container: Container) -> bool:
        return self.is_static and bool(self._assignments.of(pod, container["name"]))

    def cpu_list_of(self, pod: Pod, container: Container) -> str:
        """Empty for no restriction."""
        if not self.is_static:
            return ""
        shared = set(map(str, self._cpus)) - self._assignments.taken("cpu")
        return ",".join(sorted(self._assignments.of(pod, container["name"]).get("cpu", shared), key=int))

    def release(self, pod_uid: str) -> None:
        if self._assignments.release(pod_uid):
            self._pool_changed()

    def keep_only(self, pod_uids: Collection[str]) -> None:
        if self._assignments.keep_only(pod_uids):
            self._pool_changed()


def _siblings(cpu: int) -> set[int]:
    listing = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return parse_cpu_list(listing.read_text()) if listing.exists() else {cpu}
