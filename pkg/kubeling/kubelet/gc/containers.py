"""Collecting dead containers, with their sandboxes and logs."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cri_api.v1 import api_pb2 as cri

from kubekit.apimachinery import clock
from kubekit.apimachinery.klog import get_logger
from kubeling.kubelet.config import CollectionSettings
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.runtime.state import CONTAINER_NAME, POD_NAME, POD_NAMESPACE, POD_UID
from kubeling.kubelet.volumes.host import unmount_and_remove

log = get_logger(__name__)


class Dead(NamedTuple):
    created_at: float
    id: str
    pod_uid: str
    name: str


def containers_to_remove(
    dead: Iterable[Dead], policy: CollectionSettings, is_orphan: Callable[[str], bool], now: float
) -> list[Dead]:
    old_enough = sorted(
        (d for d in dead if now - d.created_at >= policy.minimum_container_ttl_duration), reverse=True
    )
    runs: dict[tuple[str, str], list[Dead]] = defaultdict(list)  # the newest first
    for container in old_enough:
        if not is_orphan(container.pod_uid):
            runs[container.pod_uid, container.name].append(container)

    def newest_of_each(count: int) -> list[Dead]:
        return [container for group in runs.values() for container in group[: count if count >= 0 else None]]

    per_container = policy.maximum_dead_containers_per_container
    total = policy.maximum_dead_containers
    kept = newest_of_each(per_container)
    if 0 <= total < len(kept):
        share = max(1, total // len(runs))
        kept = sorted(set(kept) & set(newest_of_each(share)), reverse=True)[:total]
    return sorted(set(old_enough) - set(kept))


@dataclass
class ContainerCollector:
    kubelet: KubeletContext
    is_orphan: Callable[[str], bool]

    async def collect(self) -> None:
        runtime = self.kubelet.runtime
        ours = {
            c.id: c for c in await runtime.containers() if POD_UID in c.labels and CONTAINER_NAME in c.labels
        }
        dead = [
            Dead(c.created_at / 1e9, c.id, c.labels[POD_UID], c.labels[CONTAINER_NAME])
            for c in ours.values()
            # One that is merely created is about to be started, unless its pod is gone.
            if c.state == cri.CONTAINER_EXITED
            or (c.state != cri.CONTAINER_RUNNING and self.is_orphan(c.labels[POD_UID]))
        ]
        for container in containers_to_remove(
            dead, self.kubelet.config.collection, self.is_orphan, clock.now()
        ):
            log.v(2).info("Removing a dead container", container=container.name, id=container.id)
            with _despite_failure(container.id):
                await runtime.remove_container(container.id)
                self._remove_files(ours[container.id])
        await self._remove_sandboxes()
        await self._remove_logs()

    def _remove_files(self, container: cri.Container) -> None:
        config = self.kubelet.config
        labels = container.labels
        attempt = container.metadata.attempt
        pod_folder = f"{labels.get(POD_NAMESPACE)}_{labels.get(POD_NAME)}_{labels[POD_UID]}"
        if "/" not in pod_folder + labels[CONTAINER_NAME]:
            for log_file in (config.pods.pod_logs_dir / pod_folder / labels[CONTAINER_NAME]).glob(
                f"{attempt}.log*"
            ):
                log_file.unlink()
            (
                config.root_dir
                / "pods"
                / labels[POD_UID]
                / "containers"
                / labels[CONTAINER_NAME]
                / str(attempt)
            ).unlink(missing_ok=True)

    async def _remove_sandboxes(self) -> None:
        """A known pod keeps its newest, which has its attempt number."""
        runtime = self.kubelet.runtime
        newest_seen = set()
        sandboxes = sorted(await runtime.sandboxes(), key=lambda sandbox: -sandbox.created_at)
        in_use = {container.pod_sandbox_id for container in await runtime.containers()}
        for sandbox in filter(lambda sandbox: POD_UID in sandbox.labels, sandboxes):
            uid = sandbox.labels[POD_UID]
            wanted = sandbox.state == cri.SANDBOX_READY or sandbox.id in in_use
            if not wanted and (uid in newest_seen or self.is_orphan(uid)):
                with _despite_failure(sandbox.id):
                    await runtime.remove_sandbox(sandbox.id)
            newest_seen.add(uid)

    async def _remove_logs(self) -> None:
        logs = self.kubelet.config.pods.pod_logs_dir
        present = {sandbox.labels.get(POD_UID) for sandbox in await self.kubelet.runtime.sandboxes()}
        for folder in logs.glob("*_*_*"):
            uid = folder.name.rpartition("_")[2]
            if self.is_orphan(uid) and uid not in present:
                with _despite_failure(folder.name):
                    await unmount_and_remove(folder)
        for link in (logs.parent / "containers").glob("*.log"):
            with contextlib.suppress(OSError):
                if link.readlink().is_relative_to(logs) and not link.exists():
                    link.unlink()


@contextlib.contextmanager
def _despite_failure(subject: str) -> Iterator[None]:
    """What cannot be removed now must not keep the rest from being collected."""
    try:
        yield
    except OSError as error:
        log.error("Could not collect garbage", error, subject=subject)
