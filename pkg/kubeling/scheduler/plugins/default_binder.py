"""The last step of scheduling: tells the API server which node a pod has got, by posting a Binding.

A request that gets no answer may have worked all the same. If the scheduler took it for a failure, it would give the
pod's room to another, and the node would be overfull. So this asks until it knows.

Upstream's twin has the same name, `DefaultBinder`.
"""

import asyncio

from kubekit.api.resources import PODS
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.config_files import ConfigModel
from kubekit.apimachinery.errors import ApiError, ServiceUnavailable, StatusError, Timeout, Unreachable
from kubekit.apimachinery.klog import get_logger
from kubeling.scheduler.framework import BuiltInPlugin, Handle
from kubeling.scheduler.pod_info import PodInfo

log = get_logger(__name__)

_MOST_IN_FLIGHT = 32


class DefaultBinder(BuiltInPlugin):
    def __init__(self, handle: Handle, args: ConfigModel) -> None:
        super().__init__(handle, args)
        self._slots = asyncio.Semaphore(_MOST_IN_FLIGHT)

    async def bind(self, pod: PodInfo, node_name: str) -> bool:
        """Fails only once the pod is known not to be on the node, because its room is then given away."""
        backoff = Backoff(0.1, 5, jitter=0.5)
        while True:
            try:
                async with self._slots:
                    await self._bind_once(pod, node_name)
                return True
            except _OutcomeUnknown as error:
                log.v(2).info("Repeating a binding that got no answer", pod=pod.key, err=str(error))
                await asyncio.sleep(backoff.next_delay())

    async def _bind_once(self, pod: PodInfo, node_name: str) -> None:
        client = self.handle.client
        name = pod.pod["metadata"]["name"]
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"namespace": pod.namespace, "name": name, "uid": pod.uid},
            "target": {"kind": "Node", "name": node_name},
        }
        try:
            await client.request("POST", PODS.path(pod.namespace, name, "binding"), binding)
        except (Unreachable, Timeout, ServiceUnavailable) as error:  # etcd can still commit after a 503
            raise _OutcomeUnknown(str(error)) from None
        except StatusError:
            # An earlier try may have got through, or this one before its error.
            try:
                current = await client.find(PODS, pod.namespace, name)
            except ApiError as error:
                raise _OutcomeUnknown(str(error)) from None
            if not current or (current["metadata"]["uid"], current["spec"].get("nodeName")) != (
                pod.uid,
                node_name,
            ):
                raise


class _OutcomeUnknown(Exception):
    pass
