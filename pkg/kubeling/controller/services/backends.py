"""Which pods stand behind a Service, and at which addresses and ports."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from ipaddress import ip_address
from typing import Any, NamedTuple

from kubekit.api.core_v1 import Pod, Service, ServicePort
from kubekit.api.resources import PODS
from kubekit.apimachinery.objects import AnyObject, is_terminating, key_of, labels_of
from kubekit.component_helpers.pods import is_finished, is_ready, is_sidecar
from kubekit.controller import Controller
from kubeling.controller.metadata import name_of, namespace_of

HEADLESS = "service.kubernetes.io/headless"


class Port(NamedTuple):
    name: str
    port: int
    protocol: str
    app_protocol: str = ""

    @staticmethod
    def of(port: AnyObject, number: int | None = None) -> "Port":
        number = number or port.get("port", 0)
        return Port(port.get("name", ""), number, port.get("protocol", "TCP"), port.get("appProtocol", ""))

    def wire_form(self) -> Any:
        port = {"name": self.name, "port": self.port, "protocol": self.protocol}
        return port | {"appProtocol": self.app_protocol} if self.app_protocol else port


def selects_pods(service: Service) -> bool:
    return bool(service["spec"].get("selector")) and service["spec"].get("type") != "ExternalName"


def is_headless(service: Service) -> bool:
    return service["spec"].get("clusterIP") == "None"


def families_of(service: Service) -> list[str]:
    return service["spec"].get("ipFamilies") or ["IPv4"]


def family_of(address: str) -> str:
    return "IPv6" if ":" in address else "IPv4"


def address_of(pod: Pod, family: str) -> str | None:
    status = pod.get("status", {})
    addresses = [each["ip"] for each in status.get("podIPs", ())] or [status.get("podIP", "")]
    return next((each for each in addresses if _may_be_listed(each) and family_of(each) == family), None)


@lru_cache(maxsize=65536)
def _may_be_listed(address: str) -> bool:
    """The API server refuses these in endpoints, and with one of them all the Service's other pods."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    return not (parsed.is_loopback or parsed.is_unspecified or parsed.is_link_local or parsed.is_multicast)


def hostname_in(service: Service, pod: Pod) -> str | None:
    return pod["spec"].get("hostname") if pod["spec"].get("subdomain") == name_of(service) else None


def inherited_labels(service: Service) -> dict[str, str]:
    labels = {key: value for key, value in labels_of(service).items() if key != HEADLESS}
    return labels | {HEADLESS: ""} if is_headless(service) else labels


def ports_on(pod: Pod, service: Service) -> Iterator[Port]:
    """A named target port that this pod lacks is left out."""
    for port in service["spec"].get("ports", ()):
        if number := _target_port(pod, port):
            yield Port.of(port, number)


def _target_port(pod: Pod, port: ServicePort) -> int | None:
    target = port.get("targetPort") or port["port"]
    if isinstance(target, int):
        return target
    for container in (*pod["spec"]["containers"], *filter(is_sidecar, pod["spec"].get("initContainers", ()))):
        for offered in container.get("ports", ()):
            if (offered.get("name"), offered.get("protocol", "TCP")) == (target, port.get("protocol", "TCP")):
                return offered["containerPort"]
    return None


class Backends:
    """Queues a Service whenever one of its pods changes in a way that its endpoints show."""

    def __init__(self, controller: Controller[Service]) -> None:
        self._controller = controller
        self._services = controller.cache.index(_service_by_label)
        self._pods = controller.follow(PODS, self.service_keys, only=_visible_state).index(
            _serving_pod_by_label
        )

    def of(self, service: Service) -> list[Pod]:
        selector = service["spec"]["selector"]
        narrowest = min(map(self._pods.get, _label_keys(service, selector)), key=len)
        self._controller.space_out(service, len(narrowest))
        return [pod for pod in narrowest if selector.items() <= labels_of(pod).items()]

    def service_keys(self, pod: Pod) -> Iterator[str]:
        for label in _serving_pod_by_label(pod):
            for service in self._services.get(label):
                if service["spec"]["selector"].items() <= labels_of(pod).items():
                    yield key_of(service)


def _label_keys(obj: AnyObject, labels: Mapping[str, str]) -> list[str]:
    return [f"{namespace_of(obj)}/{key}={value}" for key, value in labels.items()]


def _service_by_label(service: Service) -> list[str]:
    """A pod must have all the selector's labels, so any one of them finds the Service."""
    return _label_keys(service, service["spec"]["selector"])[:1] if selects_pods(service) else []


def _serving_pod_by_label(pod: Pod) -> list[str]:
    status = pod.get("status", {})
    has_address = status.get("podIP") or status.get("podIPs")
    return _label_keys(pod, labels_of(pod)) if has_address and not is_finished(pod) else []


def _visible_state(pod: Pod) -> object:
    status = pod.get("status", {})
    where = status.get("podIP"), status.get("podIPs"), pod["spec"].get("nodeName")
    return labels_of(pod), where, is_ready(pod), is_terminating(pod), is_finished(pod)
