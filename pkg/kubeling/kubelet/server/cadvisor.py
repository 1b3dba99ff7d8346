"""`/metrics/cadvisor`: what each cgroup uses, as the usual dashboards and alerts expect it.

Upstream's kubelet has a program called cAdvisor built in, whose names these are. There are series for the node, for
all pods together, for each pod, and for each container and sandbox. So a sum counts things several times, unless the
query keeps to one level, such as with `container!=""`. A pod's network traffic is on its sandbox's series.
"""

import asyncio
import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from kubekit.apimachinery import clock
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.node.machine import Machine
from kubeling.kubelet.pod.worker import PodWorker
from kubeling.kubelet.resources import cgroup_files
from kubeling.kubelet.runtime.state import PodState

# Each name gets `container_` before it. Those that end in `_total` are counters.
_SERIES = {
    "cpu_usage_seconds_total": "CPU time used.",
    "cpu_cfs_periods_total": "Periods in which a CPU limit applied.",
    "cpu_cfs_throttled_periods_total": "Periods in which the CPU limit was reached.",
    "cpu_cfs_throttled_seconds_total": "Time spent waiting because of the CPU limit.",
    "memory_usage_bytes": "Memory in use, with all cached files.",
    "memory_working_set_bytes": "Memory in use, less the cached files that are not active.",
    "memory_rss": "Memory in use that no file stands behind, in bytes.",
    "memory_cache": "Memory that holds files, in bytes.",
    "oom_events_total": "Processes killed for lack of memory.",
    "threads": "Threads that exist.",
    "spec_cpu_period": "The period of the CPU limit, in microseconds.",
    "spec_cpu_quota": "The CPU time allowed in each period, in microseconds.",
    "spec_memory_limit_bytes": "The memory limit, or 0 for none.",
    "start_time_seconds": "When it started.",
    "last_seen": "When it was last measured.",
}
# By column of /proc/net/dev, after the interface's name.
_NETWORK_SERIES = {
    0: "network_receive_bytes_total",
    1: "network_receive_packets_total",
    2: "network_receive_errors_total",
    3: "network_receive_packets_dropped_total",
    8: "network_transmit_bytes_total",
    9: "network_transmit_packets_total",
    10: "network_transmit_errors_total",
    11: "network_transmit_packets_dropped_total",
}
# Version 1 of cgroups writes "no limit" as a number near 2**63.
_UNLIMITED = 2**62


@dataclass(frozen=True)
class _Subject:
    cgroup: str
    namespace: str = ""
    pod: str = ""
    container: str = ""
    image: str = ""
    runtime_id: str = ""
    started_at: float = 0
    # The process through which its network can be seen, if it has one of its own.
    process: str = ""

    def labels(self) -> dict[str, str]:
        return {
            "container": self.container,
            "id": self.cgroup,
            "image": self.image,
            "name": self.runtime_id,
            "namespace": self.namespace,
            "pod": self.pod,
        }


async def cadvisor_metrics(kubelet: KubeletContext, workers: Collection[PodWorker]) -> list[Metric]:
    pods = []
    for worker in workers:
        meta = worker.pod["metadata"]
        cgroup = kubelet.cgroups.name_of(worker.pod)
        if cgroup and worker.seen.state.live_sandbox:
            pods.append((_Subject(cgroup, meta["namespace"], meta["name"]), worker.seen.state))

    def measure() -> list[Metric]:
        subjects = [_Subject("/", process="self"), _Subject(kubelet.cgroups.name_of_all_pods)]
        for pod, state in pods:
            subjects += [pod, *_parts_of(pod, state, kubelet.runtime_info.sandbox_image)]
        return [*_cgroup_metrics(subjects), *_machine_metrics(kubelet.node.machine)]

    return await asyncio.to_thread(measure)


def _parts_of(pod: _Subject, state: PodState, sandbox_image: str) -> Iterator[_Subject]:
    """The runtime makes their cgroups. Whatever it calls them, the name has the id in it."""
    for child in cgroup_files.children_of(pod.cgroup):
        part = replace(pod, cgroup=f"{pod.cgroup}/{child}")
        if state.sandbox and state.sandbox.id in child:
            process = cgroup_files.first_process(part.cgroup)
            yield replace(part, image=sandbox_image, runtime_id=state.sandbox.id, process=process)
        for run in state.alive:
            if run.id in child:
                yield replace(
                    part, container=run.name, image=run.image, runtime_id=run.id, started_at=run.started_at
                )


def _cgroup_metrics(subjects: list[_Subject]) -> list[Metric]:
    helps = _SERIES | dict.fromkeys(_NETWORK_SERIES.values(), "A counter of one network interface.")
    families = {
        name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
            f"container_{name}", text
        )
        for name, text in helps.items()
    }
    now = clock.now()
    for subject in subjects:
        for name, value in _readings_of(subject, now).items():
            more_labels = {"cpu": "total"} if name == "cpu_usage_seconds_total" else {}
            families[name].add_sample(f"container_{name}", subject.labels() | more_labels, value)
        for interface, counters in _interfaces_of(subject.process):
            labels = subject.labels() | {"interface": interface}
            for column, name in _NETWORK_SERIES.items():
                families[name].add_sample(f"container_{name}", labels, int(counters[column]))
    return list(families.values())


def _readings_of(subject: _Subject, now: float) -> dict[str, float]:
    usage = cgroup_files.usage_of(subject.cgroup)
    cpu_millis, memory_limit = cgroup_files.limits_of(subject.cgroup)
    readings = {
        "cpu_usage_seconds_total": usage.cpu_nanoseconds / 1e9,
        "memory_usage_bytes": usage.memory,
        "memory_working_set_bytes": usage.working_set,
        "memory_rss": usage.rss,
        "memory_cache": usage.cache,
        "oom_events_total": cgroup_files.oom_kills(subject.cgroup),
        "threads": cgroup_files.process_count(subject.cgroup),
        "spec_cpu_period": cgroup_files.CPU_PERIOD,
        "spec_memory_limit_bytes": memory_limit if memory_limit and memory_limit < _UNLIMITED else 0,
        "last_seen": int(now),
    }
    if subject.started_at:
        readings["start_time_seconds"] = int(subject.started_at)
    if cpu_millis:
        throttling = cgroup_files.throttling_of(subject.cgroup)
        readings["spec_cpu_quota"] = cpu_millis * cgroup_files.CPU_PERIOD // 1000
        readings["cpu_cfs_periods_total"] = throttling.periods
        readings["cpu_cfs_throttled_periods_total"] = throttling.throttled_periods
        readings["cpu_cfs_throttled_seconds_total"] = throttling.seconds
    return readings


def _interfaces_of(process: str) -> Iterator[tuple[str, list[str]]]:
    """Without the loopback, and without the node's ends of the pods' links, whose traffic the pods report."""
    if not process:
        return
    with contextlib.suppress(OSError):  # it has just ended
        for line in Path("/proc", process, "net/dev").read_text(errors="replace").splitlines()[2:]:
            interface, _, counters = line.strip().rpartition(":")
            if interface != "lo" and not interface.startswith("veth"):
                yield interface, counters.split()


def _machine_metrics(machine: Machine) -> Iterator[Metric]:
    labels = {
        "boot_id": machine.description["bootID"],
        "machine_id": machine.description["machineID"],
        "system_uuid": machine.description["systemUUID"],
    }
    for name, text, value in (
        ("machine_cpu_cores", "The node's CPUs.", len(machine.cpus)),
        ("machine_memory_bytes", "The node's memory.", machine.memory_bytes),
    ):
        family = GaugeMetricFamily(name, text, labels=list(labels))
        family.add_metric(list(labels.values()), value)
        yield family
