"""`--runonce`: starts the static pods, and says how each one fared."""

import asyncio
from collections.abc import Iterator

from kubekit.apimachinery import clock
from kubekit.apimachinery.objects import key_of
from kubekit.apimachinery.tasks import background
from kubeling.kubelet.kubelet import Kubelet
from kubeling.kubelet.pod import unsupported
from kubeling.kubelet.pod.worker import PodWorker
from kubeling.kubelet.problems import Problem

_PATIENCE_SECONDS = 60
# A container that crashes at once has not started: it must keep running for this long.
_SETTLE_SECONDS = 1
_HOPELESS = (
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImagePullBackOff",
    "CrashLoopBackOff",
    "CreateContainerConfigError",
)


async def run_once(kubelet: Kubelet) -> dict[str, str | None]:
    """By pod, or by manifest that could not be read: what went wrong, or None. The pods are left running."""
    async with background(*kubelet.pod_jobs(), kubelet.watch_runtime()):
        for source in kubelet.static_sources:
            await source.read_into(kubelet.sources)
        deadline = clock.monotonic() + _PATIENCE_SECONDS
        while True:
            await asyncio.sleep(0.1)
            workers = list(kubelet.loop.workers.values())
            unsettled = [w for w in workers if not _is_up(w, clock.now()) and not any(_failures(w))]
            if not unsettled or clock.monotonic() > deadline:
                break
    results: dict[str, str | None] = {
        location: fault for s in kubelet.static_sources for location, fault in s.faults.items()
    }
    for worker in workers:
        late = f"not running after {_PATIENCE_SECONDS} s" if worker in unsettled else None
        results[key_of(worker.pod)] = next(_failures(worker), late)
    return results


def _is_up(worker: PodWorker, now: float) -> bool:
    latest = [worker.seen.state.latest(container["name"]) for container in worker.pod["spec"]["containers"]]
    running = all(i and i.running and now - i.started_at >= _SETTLE_SECONDS for i in latest)
    return running or (worker.status.get("phase") == "Succeeded" and worker.stopped.is_set())


def _failures(worker: PodWorker) -> Iterator[str]:
    try:
        unsupported.check_sandbox(worker.pod["spec"])
    except Problem as lack:
        yield lack.message
    for name, problem in worker.seen.problems.items():
        if problem.reason in _HOPELESS:
            yield f"container {name}: {problem.reason}: {problem.message}"
    if worker.status.get("phase") == "Failed" and worker.stopped.is_set():
        exits = (
            f"container {i.name} exited with code {i.exit_code}"
            for i in worker.seen.state.instances
            if i.exit_code
        )
        yield worker.status.get("message") or next(exits, "the pod failed")
