"""Devices such as GPUs: plugins register them, and say how a container gets one."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Container, Pod
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.tasks import unwrapped_group
from kubekit.component_helpers.pod_resources import Amounts
from kubeling.kubelet.problems import Problem
from kubeling.kubelet.resources.assignments import Assignments
from kubeling.kubelet.resources.device_plugins import Plugin, registration

log = get_logger(__name__)


@dataclass
class _Registered:
    plugin: Plugin
    devices: dict[str, bool] = field(default_factory=dict)  # whether each is healthy
    task: asyncio.Task[None] | None = None


class DeviceManager:
    def __init__(self, root_dir: Path, changed: Callable[[], None]) -> None:
        self._folder = root_dir / "device-plugins"
        self._changed = changed
        self._plugins: dict[str, _Registered] = {}
        self.assignments = Assignments(root_dir / "device_assignments.json")

    async def run(self) -> None:
        """Takes plugins' registrations, and follows each plugin's list of devices."""
        self._folder.mkdir(parents=True, exist_ok=True)
        for stale in filter(Path.is_socket, self._folder.iterdir()):
            stale.unlink()  # which tells its plugin to register again
        async with unwrapped_group() as tasks, contextlib.AsyncExitStack() as server:
            try:
                await server.enter_async_context(registration(self._folder, partial(self._register, tasks)))
            except OSError as error:
                log.warning("Device plugins cannot register", folder=self._folder, err=str(error))
                return
            await asyncio.Future()

    def counts(self) -> tuple[Amounts, Amounts]:
        """By resource: the devices that there are, and the healthy ones."""
        present = {name: Quantity.of(len(plugin.devices)) for name, plugin in self._plugins.items()}
        return present, {
            name: Quantity.of(sum(plugin.devices.values())) for name, plugin in self._plugins.items()
        }

    def admit(self, pod: Pod) -> None:
        """Raises Shortage."""

        def wanted(container: Container) -> dict[str, int]:
            limits = container["resources"].get("limits", {})
            return {
                name: Quantity.parse(limits[name]).value
                for name in sorted(limits.keys() & self._plugins.keys())
            }

        self.assignments.assign(
            pod, wanted, lambda name: [key for key, healthy in self._plugins[name].devices.items() if healthy]
        )

    async def grant(self, pod: Pod, container: Container, config: cri.ContainerConfig) -> None:
        """Adds the container's devices to its config. Raises Problem."""
        for resource, ids in self.assignments.of(pod, container["name"]).items():
            if resource not in self._plugins:
                raise Problem("CreateContainerError", f"the device plugin for {resource} has not registered")
            try:
                accesses = await self._plugins[resource].plugin.allocate(ids)
            except ConnectionError as error:
                raise Problem(
                    "CreateContainerError", f"the device plugin for {resource} failed: {error}"
                ) from None
            for access in accesses:
                _add_access(access, config)

    def _register(self, tasks: asyncio.TaskGroup, resource: str, plugin: Plugin) -> None:
        if (old := self._plugins.get(resource)) and old.task:
            old.task.cancel()
        new = self._plugins[resource] = _Registered(plugin)
        new.task = tasks.create_task(self._follow(resource, new))

    async def _follow(self, resource: str, registered: _Registered) -> None:
        log.info("A device plugin registered", resource=resource)
        try:
            async for devices in registered.plugin.listings():
                registered.devices = devices
                self._changed()
            log.warning("A device plugin went away", resource=resource)
            registered.devices = dict.fromkeys(registered.devices, False)
            self._changed()
        finally:
            registered.plugin.close()


def _add_access(access: Any, config: cri.ContainerConfig) -> None:
    own = {variable.key for variable in config.envs}
    config.envs.extend(
        cri.KeyValue(key=pair.key, value=pair.value) for pair in access.envs if pair.key not in own
    )
    config.mounts.extend(
        cri.Mount(container_path=m.container_path, host_path=m.host_path, readonly=m.read_only)
        for m in access.mounts
    )
    config.devices.extend(
        cri.Device(container_path=d.container_path, host_path=d.host_path, permissions=d.permissions)
        for d in access.devices
    )
    config.CDI_devices.extend(cri.CDIDevice(name=device.name) for device in access.cdi_devices)
    for pair in access.annotations:
        config.annotations.setdefault(pair.key, pair.value)
