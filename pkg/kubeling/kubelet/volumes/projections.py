"""The files of the volumes that show API data: configMap, secret, downwardAPI and projected."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

from kubekit.api.core_v1 import Pod, ServiceAccountTokenProjection, Volume
from kubekit.api.resources import CONFIG_MAPS, SECRETS
from kubekit.apimachinery.objects import AnyObject
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_helpers.pods import containers_of
from kubeling.kubelet.api_objects import ApiObjects
from kubeling.kubelet.pod.downward import field_value, resource_value
from kubeling.kubelet.volumes.atomic_writer import File

Files = dict[str, File]


@dataclass
class Projector:
    pod: Pod
    objects: ApiObjects
    allocatable: Mapping[str, Quantity]

    async def files_of(self, volume: Volume, volume_type: str) -> Files:
        """Raises ApiError or ValueError."""
        source = cast(AnyObject, volume)[volume_type]
        files: Files = {}
        for part in source.get("sources") or () if volume_type == "projected" else [{volume_type: source}]:
            for part_type, settings in part.items():
                files |= await self._part(part_type, settings, source.get("defaultMode", 0o644))
        return files

    async def _part(self, part_type: str, settings: AnyObject, mode: int) -> Files:
        match part_type:
            case "configMap":
                found = await self.objects.watched(self.pod, CONFIG_MAPS, settings["name"])
                text = {key: value.encode() for key, value in ((found or {}).get("data") or {}).items()}
                data = text | _decoded(found.get("binaryData", {})) if found else None
                return _chosen(data, settings, mode, f'configmap "{settings["name"]}"')
            case "secret":
                name = settings.get("secretName") or settings["name"]
                secret = await self.objects.watched(self.pod, SECRETS, name)
                return _chosen(
                    _decoded(secret.get("data", {})) if secret else None, settings, mode, f'secret "{name}"'
                )
            case "downwardAPI":
                return {
                    item["path"]: File(self._fact(item).encode(), item.get("mode", mode))
                    for item in settings.get("items", ())
                }
            case "serviceAccountToken":
                return {
                    settings["path"]: await self._token(cast(ServiceAccountTokenProjection, settings), mode)
                }
        raise ValueError(f"this kubelet cannot project {part_type}")

    def _fact(self, item: AnyObject) -> str:
        if "fieldRef" in item:
            return field_value(self.pod, item["fieldRef"]["fieldPath"])
        return resource_value(self.pod, item["resourceFieldRef"], "", self.allocatable)

    async def _token(self, wanted: ServiceAccountTokenProjection, mode: int) -> File:
        """Private, when it is known who will read it."""
        context = self.pod["spec"].get("securityContext", {})
        users = {
            c.get("securityContext", {}).get("runAsUser", context.get("runAsUser"))
            for c in containers_of(self.pod["spec"])
        }
        user = users.pop() if len(users) == 1 else None
        token = await self.objects.token(self.pod, wanted)
        return File(
            token.encode(),
            0o600 if user is not None or "fsGroup" in context else mode,
            -1 if user is None else user,
        )


def _decoded(data: Mapping[str, str]) -> dict[str, bytes]:
    return {key: base64.b64decode(value) for key, value in data.items()}


def _chosen(data: Mapping[str, bytes] | None, settings: AnyObject, mode: int, what: str) -> Files:
    optional = settings.get("optional")
    if data is None and not optional:
        raise ValueError(f"{what} not found")
    data = data or {}
    items = settings.get("items") or [{"key": key, "path": key} for key in data]
    if not optional and (missing := [item["key"] for item in items if item["key"] not in data]):
        raise ValueError(f"{what} has no key {missing[0]}")
    return {
        item["path"]: File(data[item["key"]], item.get("mode", mode)) for item in items if item["key"] in data
    }
