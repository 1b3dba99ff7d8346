"""The annotations of a pod that have a meaning. Most were the way to ask for something before it had a field."""

import re
from collections.abc import Mapping

import orjson

from kubekit.api.core_v1 import AppArmorProfile, PodSpec, SeccompProfile
from kubekit.api.schema import schema_of
from kubekit.apimachinery.decoding import Decoder
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid
from kubekit.component_helpers.pods import MIRROR_ANNOTATION
from kubeling.validation.common import holds, inner_path
from kubeling.validation.placement import check_toleration
from kubeling.validation.security import containers_with_paths

APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
POD_SECCOMP = "seccomp.security.alpha.kubernetes.io/pod"
CONTAINER_SECCOMP = "container.seccomp.security.alpha.kubernetes.io/"
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_TOLERATIONS = "scheduler.alpha.kubernetes.io/tolerations"
_COST = re.compile(r"0|-[0-9]{1,20}|[1-9][0-9]{0,9}")
_LOCAL = "localhost/"
_PROFILE_TYPES = {"runtime/default": "RuntimeDefault", "unconfined": "Unconfined"}


def app_armor_profile(annotation: str) -> AppArmorProfile | None:
    """The field that says the same."""
    if annotation.startswith(_LOCAL):
        return {"type": "Localhost", "localhostProfile": annotation.removeprefix(_LOCAL)}
    return {"type": _PROFILE_TYPES[annotation]} if annotation in _PROFILE_TYPES else None


def check_annotations(annotations: Mapping[str, str], spec: PodSpec, path: str) -> Errors:
    containers = (
        {container["name"] for container, _ in containers_with_paths(spec, "")} if annotations else ()
    )
    for key, value in annotations.items():
        if key == MIRROR_ANNOTATION and "nodeName" not in spec:
            yield invalid(f"{path}[{key}]", value, "a mirror pod needs spec.nodeName")
        elif key == _DELETION_COST and not (_COST.fullmatch(value) and -(2**31) <= int(value) < 2**31):
            yield invalid(f"{path}[{key}]", value, "must be a 32-bit integer")
        elif key == _TOLERATIONS and value:
            yield from _tolerations(value, path)
        elif key == POD_SECCOMP or key.startswith(CONTAINER_SECCOMP):
            yield from holds(_seccomp_form, value, f"{path}.{key}")
        elif key.startswith(APP_ARMOR):
            if key.removeprefix(APP_ARMOR) not in containers:
                yield invalid(f"{path}[{key}]", key.removeprefix(APP_ARMOR), "container not found")
            if value and not app_armor_profile(value):
                yield invalid(
                    f"{path}[{key}]", value, "must be runtime/default, unconfined or localhost/NAME"
                )


def _seccomp_form(value: str) -> str | None:
    if value.startswith(_LOCAL):
        return inner_path(value.removeprefix(_LOCAL))
    return None if value in (*_PROFILE_TYPES, "docker/default") else "must be a valid seccomp profile"


def _tolerations(text: str, path: str) -> Errors:
    try:
        tolerations = Decoder().decode(schema_of("[]core.v1.Toleration"), orjson.loads(text))
    except ValueError as error:
        yield invalid(path, _TOLERATIONS, str(error))
        return
    for index, toleration in enumerate(tolerations or ()):
        yield from check_toleration(toleration, f"{path}.{_TOLERATIONS}[{index}]")


def check_agreement_with_fields(annotations: Mapping[str, str], spec: PodSpec, path: str) -> Errors:
    """Where an annotation and a field both name a profile, they must name the same."""
    if not annotations:
        return
    context = spec.get("securityContext", {})
    if POD_SECCOMP in annotations and "seccompProfile" in context:
        yield from _same_profile(
            annotations[POD_SECCOMP], context["seccompProfile"], f"{path}.securityContext.seccompProfile"
        )
    for container, where in containers_with_paths(spec, path):
        own = container.get("securityContext", {})
        annotation = annotations.get(CONTAINER_SECCOMP + container["name"])
        if annotation is not None and "seccompProfile" in own:
            yield from _same_profile(
                annotation, own["seccompProfile"], f"{where}.securityContext.seccompProfile"
            )
        annotation = annotations.get(APP_ARMOR + container["name"])
        profile = own.get("appArmorProfile") or context.get("appArmorProfile")
        if annotation is not None and profile and spec.get("os", {}).get("name") != "windows":
            yield from _same_profile(annotation, profile, f"{where}.securityContext.appArmorProfile")


def _same_profile(annotation: str, profile: AppArmorProfile | SeccompProfile, path: str) -> Errors:
    meant = app_armor_profile(annotation.replace("docker/default", "runtime/default")) or {}
    if profile["type"] != meant.get("type"):
        if profile["type"] in ("Localhost", *_PROFILE_TYPES.values()):
            yield forbidden(f"{path}.type", "must match the annotation")
    elif profile["type"] == "Localhost" and profile.get("localhostProfile") != meant["localhostProfile"]:
        yield forbidden(f"{path}.localhostProfile", "must match the annotation")
