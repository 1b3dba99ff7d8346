"""Plays the kubelet of a few nodes, by writing status.

A pod's script decides its fate: `exit N` ends at once, `unready` never becomes ready, and the rest run.
"""

import asyncio
import contextlib
import itertools
import threading

from kubekit.api.resources import NODES, PODS
from kubekit.apimachinery.clock import REAL_CLOCK
from kubekit.apimachinery.errors import ApiError, NotFound
from kubekit.apimachinery.objects import is_terminating, key_of
from kubekit.apimachinery.tasks import background
from kubekit.client.config import load_kubeconfig
from kubekit.client.informer import Informer
from kubekit.client.rest import STRATEGIC_PATCH, Client
from kubekit.client.workqueue import WorkQueue


def reported(condition_type, status):
    now = REAL_CLOCK.timestamp()
    return {"type": condition_type, "status": status, "lastHeartbeatTime": now, "lastTransitionTime": now}


def node(name, labels=None, **spec):
    room = {"cpu": "100", "memory": "100Gi", "pods": "1000"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}},
        "spec": spec,
        "status": {"capacity": room, "allocatable": room, "conditions": [reported("Ready", "True")]},
    }


class PretendKubelet:
    def __init__(self, kubeconfig, nodes):
        # Take a name out to make that node fall silent.
        self.nodes = set(nodes)
        self._kubeconfig, self._stop = kubeconfig, threading.Event()
        self._addresses = (f"10.200.{n // 250}.{n % 250 + 1}" for n in itertools.count())
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    async def _run(self):
        async with Client(load_kubeconfig(self._kubeconfig), "pretend-kubelet") as self._client:
            self._pods, queue = Informer(self._client, PODS), WorkQueue("pretend-kubelet")
            self._pods.on_change(lambda old, new: queue.add(key_of(new or old)))
            async with background(self._pods.run(), queue.run(self._sync, 4)):
                while not self._stop.is_set():
                    for name in list(self.nodes):
                        patch = {"status": {"conditions": [reported("Ready", "True")]}}
                        with contextlib.suppress(ApiError):
                            await self._patch_status(NODES, "", name, patch)
                    await asyncio.sleep(0.5)

    async def _sync(self, key):
        await self._pods.reach(self._client.last_written.get("pods", 0))
        pod = self._pods.objects.get(key)
        if not pod or pod["spec"].get("nodeName") not in self.nodes:
            return
        metadata, phase = pod["metadata"], pod["status"]["phase"]
        where = metadata["namespace"], metadata["name"]
        if not is_terminating(pod):
            status = self._started(pod) if phase == "Pending" else None
        elif phase in ("Pending", "Running"):
            status = {"phase": "Failed", "conditions": [{"type": "Ready", "status": "False"}]}
        else:
            await self._client.delete(PODS, *where, uid=metadata["uid"], grace_seconds=0)
            return
        if status:
            with contextlib.suppress(NotFound):
                await self._patch_status(
                    PODS, *where, {"metadata": {"uid": metadata["uid"]}, "status": status}
                )

    def _started(self, pod):
        container, now, address = pod["spec"]["containers"][0], REAL_CLOCK.timestamp(), next(self._addresses)
        script = "exit 0" if container.get("args") else container["command"][-1]
        ready = script != "unready" and not script.startswith("exit ")
        status = {
            "phase": "Running",
            "startTime": now,
            "podIP": address,
            "podIPs": [{"ip": address}],
            "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": now}],
        }
        if script.startswith("exit "):
            code = int(script.split()[1])
            state = {"terminated": {"exitCode": code, "finishedAt": now}}
            status["phase"] = "Failed" if code else "Succeeded"
            status["containerStatuses"] = [
                {"name": container["name"], "image": container["image"], "state": state}
            ]
        return status

    async def _patch_status(self, resource, namespace, name, patch):
        await self._client.patch(
            resource, namespace, name, patch, subresource="status", content_type=STRATEGIC_PATCH
        )
