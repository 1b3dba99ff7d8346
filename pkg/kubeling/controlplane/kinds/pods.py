"""Pods."""

from functools import partial
from typing import Any

from kubekit.api.core_v1 import Container, Pod, PodSpec
from kubekit.api.resource import Resource
from kubekit.api.resources import BINDINGS, PODS
from kubekit.apiserver.admission import Write
from kubekit.apiserver.registry.strategy import Strategy
from kubekit.component_helpers.pod_resources import qos_class
from kubekit.component_helpers.pods import is_finished
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.kinds.pod_binding import bind
from kubeling.controlplane.kinds.pod_logs import pod_log


def _default_spec(spec: PodSpec) -> None:
    spec.setdefault("restartPolicy", "Always")
    spec.setdefault("dnsPolicy", "ClusterFirst")
    spec.setdefault("schedulerName", "default-scheduler")
    spec.setdefault("terminationGracePeriodSeconds", 30)
    spec.setdefault("securityContext", {})


def _default_container(container: Container) -> None:
    name, _, digest = container.get("image", "").partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    moving = tag == "latest" or bool(name and not tag and not digest)
    container.setdefault("imagePullPolicy", "Always" if moving else "IfNotPresent")
    container.setdefault("terminationMessagePath", "/dev/termination-log")
    container.setdefault("terminationMessagePolicy", "File")


DEFAULTS = {"core.v1.PodSpec": _default_spec, "core.v1.Container": _default_container}


def _prepare(write: Write) -> None:
    if write.old is None:
        write.new["status"] = {"phase": "Pending", "qosClass": qos_class(write.new["spec"])}


def _grace_period(pod: Pod, asked: int | None) -> int:
    if "nodeName" not in pod["spec"] or is_finished(pod):
        return 0  # no kubelet has anything to stop
    return pod["spec"]["terminationGracePeriodSeconds"] if asked is None else asked


def strategies(plane: ControlPlane) -> dict[Resource[Any], Strategy]:
    pods = Strategy(
        prepare=_prepare,
        generation_of=lambda pod: pod["spec"],
        grace_period=_grace_period,
        returns_deleted_object=True,
        selectable={
            "spec.nodeName": lambda pod: pod["spec"].get("nodeName", ""),
            "status.phase": lambda pod: pod["status"].get("phase", ""),
        },
        handlers={"binding": partial(bind, plane.api), "log": partial(pod_log, plane)},
    )
    return {PODS: pods, BINDINGS: Strategy(handlers={"": partial(bind, plane.api)})}
