"""One fault run: a lab of its own, rounds of faults under load, and a recovery after each."""

import asyncio
import contextlib
import itertools
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.tasks import background, run_all
from kubekit.client.config import load_kubeconfig
from kubekit.client.rest import Client
from kubeling.lab.control.lab import Lab
from kubeling.testing import Cluster

from . import workloads
from .clients import WATCHED, LabActor, keep_watching, list_watched
from .faults import Fault, Saboteur, plan
from .history import History
from .recovery import recover

_ROUND = 25
_AT_ONCE = 2
_ACTORS = 3
_SECONDS_FOR_A_FAULT = 40
_SECONDS_FOR_A_RECOVERY = 150
_CRASH = re.compile(r'"Stopped by an unexpected failure".*|^Traceback.*|^panic:.*', re.MULTILINE)
# Without a pause the cluster is hardly ever up, and the clients have little to record.
_SECONDS_BETWEEN = 2
_FLAGS = {
    "kube-apiserver": ["--etcd-compaction-interval=15s"],
    "kube-controller-manager": ["--node-monitor-grace-period=25s"],
}


def run(seed: int, faults: int, logs: Path | None = None) -> History:
    history = History(secret_quota=workloads.SECRET_QUOTA)
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster.start(
            nodes=workloads.NODE_COUNT, control_planes=3, flags=_FLAGS, mounts=[f"{folder}:{folder}"]
        ) as cluster,
    ):
        shared = Path(folder)
        _populate(cluster, shared)
        limit = faults * _SECONDS_FOR_A_FAULT + (faults // _ROUND + 1) * _SECONDS_FOR_A_RECOVERY
        try:
            asyncio.run(asyncio.wait_for(_disturb(cluster, shared, history, seed, faults), limit))
        finally:
            if logs:
                shutil.copytree(cluster.directory / "logs", logs, dirs_exist_ok=True)
        history.signs_of_life = _pairs_in(shared / "life")
        history.job_runs = _pairs_in(shared / "jobs")
        history.starts = _pairs_in(shared / "starts")
        for log in (cluster.directory / "logs").glob("*.log*"):
            if found := _CRASH.search(log.read_text(errors="replace")):
                history.crashes.append(f"{log.stem}: {found[0]}")
    return history


def _populate(cluster: Cluster, shared: Path) -> None:
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": workloads.NAMESPACE}})
    objects = cluster.within(workloads.NAMESPACE)
    room = Quantity.parse(cluster.get("nodes", "node1")["status"]["allocatable"]["cpu"])
    for obj in (*workloads.first_objects(shared, room.millis), workloads.job("job-first", shared)):
        objects.create(obj)
    objects.wait("daemonsets", "witness", lambda it: it["status"]["numberReady"] == workloads.NODE_COUNT)


async def _disturb(cluster: Cluster, shared: Path, history: History, seed: int, count: int) -> None:
    async with contextlib.AsyncExitStack() as stack:
        client, *others = [
            await stack.enter_async_context(Client(load_kubeconfig(cluster.kubeconfig), "chaos"))
            for _ in range(1 + _ACTORS)
        ]
        actors = [LabActor(each, history, f"{seed}/{n}", shared) for n, each in enumerate(others)]
        saboteur = Saboteur(Lab(cluster.directory), client)
        faults = itertools.islice(plan(seed), count)
        watchers = [keep_watching(each, resource, history) for each in others[:2] for resource in WATCHED]
        async with background(*watchers):
            while chosen := list(itertools.islice(faults, _ROUND)):
                stop = asyncio.Event()
                acting = asyncio.gather(*(actor.run(stop) for actor in actors))
                await _inflict(saboteur, chosen)
                healed = time.monotonic()
                stop.set()
                await acting
                history.recoveries.append(await recover(client, saboteur, healed))
                print(f"{time.strftime('%X')} {history.recoveries[-1]}", file=sys.stderr)
            history.kills = saboteur.kills
            history.crashes = await saboteur.unexplained_exits()
            history.final = {it.plural: (await list_watched(client, it)).items for it in WATCHED}


async def _inflict(saboteur: Saboteur, faults: Iterable[Fault]) -> None:
    waiting = iter(faults)

    async def one_after_another() -> None:
        for fault in waiting:
            done = await saboteur.inflict(fault)
            print(f"{time.strftime('%X')} {done}", file=sys.stderr)
            await asyncio.sleep(_SECONDS_BETWEEN)

    await run_all(*(one_after_another() for _ in range(_AT_ONCE)))


def _pairs_in(file: Path) -> list[tuple[str, str]]:
    lines = file.read_text().splitlines() if file.exists() else []
    return [(first, second) for first, second in map(str.split, lines)]
