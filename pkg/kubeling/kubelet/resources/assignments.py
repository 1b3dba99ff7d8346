"""Which container holds which indivisible things, such as CPUs or devices. Kept on disk across restarts."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from kubekit.api.core_v1 import Container, Pod
from kubekit.apimachinery.files import write_atomically
from kubekit.apimachinery.klog import get_logger
from kubekit.component_helpers.pods import containers_of, is_sidecar

log = get_logger(__name__)
Held = dict[str, dict[str, list[str]]]  # by container, then by resource


class Shortage(Exception):
    pass


class Assignments:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._by_pod: dict[str, Held] = {}
        try:
            self._by_pod = json.loads(file.read_bytes()) if file.exists() else {}
        except ValueError as error:
            log.error("Starting with no assignments, since their file is damaged", error, file=file)

    def of(self, pod: Pod, container_name: str) -> Mapping[str, list[str]]:
        return self._by_pod.get(pod["metadata"]["uid"], {}).get(container_name, {})

    def taken(self, resource: str) -> set[str]:
        return {
            item for held in self._by_pod.values() for own in held.values() for item in own.get(resource, ())
        }

    def assign(
        self,
        pod: Pod,
        wanted: Callable[[Container], Mapping[str, int]],
        stock: Callable[[str], Iterable[str]],
    ) -> bool:
        """All that the pod wants, or Shortage. Returns whether anything was newly assigned."""
        if pod["metadata"]["uid"] in self._by_pod:
            return False
        held: Held = {}
        lasting: set[tuple[str, str]] = set()
        for container in containers_of(pod["spec"]):
            for resource, count in wanted(container).items():
                taken = self.taken(resource)
                free = [
                    item for item in stock(resource) if item not in taken and (resource, item) not in lasting
                ]
                if len(free) < count:
                    raise Shortage(f"requested {count} of {resource}, and {len(free)} are available")
                held.setdefault(container["name"], {})[resource] = free[:count]
                # What an init container used is free again for those after it.
                if is_sidecar(container) or container in pod["spec"]["containers"]:
                    lasting |= {(resource, item) for item in free[:count]}
        if held:
            self._by_pod[pod["metadata"]["uid"]] = held
            self._save()
        return bool(held)

    def keep_only(self, pod_uids: Collection[str]) -> bool:
        """Returns whether anything was freed."""
        return any([self.release(uid) for uid in list(self._by_pod) if uid not in pod_uids])  # noqa: C419 - release all

    def release(self, pod_uid: str) -> bool:
        if self._by_pod.pop(pod_uid, None) is None:
            return False
        self._save()
        return True

    def _save(self) -> None:
        try:
            write_atomically(self._file, json.dumps(self._by_pod))
        except OSError as error:
            log.error("Could not save the assignments", error, file=self._file)
