"""Pods: what the API server does to one before it is stored.

A new pod gets its first status here, `Pending`, and nothing more happens to it in the API server. The scheduler
gives it a node through `binding.py`, and the kubelet writes its status. Little else in a pod may ever change
(`updates.py`). Its `log`, `exec` and `eviction` subresources each have a file too.

The kubelet applies the same defaults and checks to static pods. So those lie where both programs can import
them: in `kubekit.component_helpers.pod_defaults` and `kubeling.validation`.

Upstream's twin is pkg/registry/core/pod.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from kubekit.api.core_v1 import Pod
from kubekit.api.resources import BINDINGS, PODS
from kubekit.apimachinery.field_errors import Errors, forbidden
from kubekit.apimachinery.objects import annotations_of, labels_of
from kubekit.apiserver.admission import Write
from kubekit.apiserver.registry.strategy import Strategy, selectable_paths, spec_of, text_at
from kubekit.component_helpers import pod_defaults
from kubekit.component_helpers.pod_resources import qos_class
from kubekit.component_helpers.pods import affinity_terms, containers_of, is_finished
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.pod_features import switched_off_in_pod
from kubeling.controlplane.kinds.common.workloads import host_name_warnings
from kubeling.controlplane.kinds.pods.binding import bind
from kubeling.controlplane.kinds.pods.columns import COLUMNS
from kubeling.controlplane.kinds.pods.eviction import evict
from kubeling.controlplane.kinds.pods.logs import pod_log
from kubeling.controlplane.kinds.pods.resizing import RESIZE
from kubeling.controlplane.kinds.pods.status import STATUS, SWITCHED_OFF_IN_STATUS
from kubeling.controlplane.kinds.pods.streams import port_forward, remote_command
from kubeling.controlplane.kinds.pods.updates import EPHEMERAL_CONTAINERS, validate_update
from kubeling.validation.addresses import ip_warnings
from kubeling.validation.annotations import APP_ARMOR, app_armor_profile, check_agreement_with_fields
from kubeling.validation.common import items_of
from kubeling.validation.security import check_app_armor
from kubeling.validation.warnings import pod_warnings


def _prepare(write: Write) -> None:
    if write.old:
        return
    pod = write.new
    pod["status"] = {"phase": "Pending", "qosClass": qos_class(pod["spec"])}
    if "schedulingGates" in pod["spec"]:
        pod["status"]["conditions"] = [
            {
                "type": "PodScheduled",
                "status": "False",
                "reason": "SchedulingGated",
                "message": "Scheduling is blocked due to non-empty scheduling gates",
                "lastProbeTime": None,
                "lastTransitionTime": pod["metadata"]["creationTimestamp"],
            }
        ]
    _resolve_label_keys(pod)
    write.warnings += _fill_in_app_armor(pod)


def _fill_in_app_armor(pod: Pod) -> Iterator[str]:
    """A profile that is asked for in the old way, by annotation, is written into its field. Yields warnings."""
    spec = pod["spec"]
    if not annotations_of(pod) or spec.get("os", {}).get("name") == "windows":
        return
    for container in containers_of(spec):
        key = APP_ARMOR + container["name"]
        profile = app_armor_profile(annotations_of(pod).get(key, ""))
        if (
            not profile
            or any(check_app_armor(profile, ""))
            or "appArmorProfile" in container.get("securityContext", {})
        ):
            continue
        if profile != spec["securityContext"].get("appArmorProfile"):
            container.setdefault("securityContext", {})["appArmorProfile"] = profile
            yield f'metadata.annotations[{key}]: deprecated; use the "appArmorProfile" field instead'


def _validate_creation(pod: Pod) -> Errors:
    if "ephemeralContainers" in pod["spec"]:
        yield forbidden("spec.ephemeralContainers", "cannot be set on create")
    yield from check_agreement_with_fields(annotations_of(pod), pod["spec"], "spec")


def _warn(write: Write) -> Iterator[str]:
    if write.subresource == "status":
        for name in "podIPs", "hostIPs":
            for address, where in items_of(write.new["status"], name, "status"):
                yield from ip_warnings(address["ip"], f"{where}.ip")
    elif not write.old:
        yield from host_name_warnings(write.name)
        yield from pod_warnings(write.new)


def _resolve_label_keys(pod: Pod) -> None:
    """`matchLabelKeys` means "the same value as mine", which is written into the selector once."""
    labels = labels_of(pod)
    terms: list[Any] = [*pod["spec"].get("topologySpreadConstraints", ()), *affinity_terms(pod["spec"])]
    for term in terms:
        for field, operator in ("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"):
            for key in term.get(field, ()):
                if key in labels and "labelSelector" in term:
                    expressions = term["labelSelector"].setdefault("matchExpressions", [])
                    expressions.append({"key": key, "operator": operator, "values": [labels[key]]})


def _grace_period(pod: Pod, asked: int | None) -> int:
    if "nodeName" not in pod["spec"] or is_finished(pod):
        return 0  # no kubelet has anything to stop
    return pod["spec"]["terminationGracePeriodSeconds"] if asked is None else asked


def _strategies(plane: ControlPlane) -> Strategies:
    pods = Strategy(
        prepare=_prepare,
        switched_off=switched_off_in_pod("spec", *SWITCHED_OFF_IN_STATUS),
        validate_creation=_validate_creation,
        validate_update=validate_update,
        warn=_warn,
        generation_of=spec_of,
        grace_period=_grace_period,
        returns_deleted_object=True,
        selectable={
            "spec.host": text_at("spec.nodeName"),  # its first name
            "status.podIPs": lambda _: "",  # upstream takes the name, but compares no addresses
            "spec.hostNetwork": text_at("spec.hostNetwork", "false"),
            **selectable_paths(
                "spec.nodeName", "spec.restartPolicy", "spec.schedulerName", "spec.serviceAccountName"
            ),
            **selectable_paths("status.phase", "status.podIP", "status.nominatedNodeName"),
        },
        columns=COLUMNS,
        parts={"status": STATUS, "ephemeralcontainers": EPHEMERAL_CONTAINERS, "resize": RESIZE},
        handlers={
            "binding": partial(bind, plane.api),
            "log": partial(pod_log, plane),
            "exec": partial(remote_command, plane),
            "attach": partial(remote_command, plane),
            "portforward": partial(port_forward, plane),
            "eviction": partial(evict, plane.api),
            "proxy": plane.proxy.to_pod,
        },
    )
    return {PODS: pods, BINDINGS: Strategy(handlers={"": partial(bind, plane.api)})}


RULES = KindRules(_strategies, defaults=pod_defaults.DEFAULTS)
