"""Whether anything answers on a port of a pod, by what it declares and by what it really listens on."""

from collections.abc import Iterable

from kubekit.api.core_v1 import Container, ContainerPort, Pod
from kubekit.component_helpers.pods import containers_of
from kubeling.inside.reader import Reader
from kubeling.inside.why.findings import Finding, closest, instead, some


def declared_ports(containers: Iterable[Container]) -> list[ContainerPort]:
    return [port for container in containers for port in container.get("ports", ())]


def number_of(port: int | str, protocol: str, pod: Pod) -> int | None:
    """A port may be given by the name that the pod has for it."""
    if isinstance(port, int):
        return port
    for declared in declared_ports(containers_of(pod["spec"])):
        if (declared.get("name"), declared.get("protocol", "TCP")) == (port, protocol):
            return declared["containerPort"]
    return None


async def port_trouble(
    reader: Reader, pods: list[Pod], port: int | str, protocol: str, subject: str, field: str
) -> list[Finding]:
    """`subject` begins the sentence, as in "targetPort is 8080". The first of the pods is looked into."""
    declared = declared_ports(each for pod in pods for each in containers_of(pod["spec"]))
    numbers = [number for pod in pods if (number := number_of(port, protocol, pod))]
    if not numbers:
        names = {each["name"] for each in declared if "name" in each and each.get("protocol") == protocol}
        text = f"{subject} is {port}, but no {protocol} port has that name. {instead(str(port), names)}"
        meant = closest(str(port), names) or "the port's number"
        return [Finding(text, fix=f"Change {field} to {meant}, or give the container's port that name.")]
    number = numbers[0]
    sockets = await reader.sockets(pods[0]) if protocol != "SCTP" else None
    opened = [(each.port, each.protocol) for each in sockets or () if not each.loopback]
    offered = [(each["containerPort"], each.get("protocol", "TCP")) for each in declared]
    if (number, protocol) in opened:
        return []
    name = pods[0]["metadata"]["name"]
    if any((each.port, each.protocol) == (number, protocol) for each in sockets or ()):
        text = (
            f"{subject} is {port}, but {name} listens on it only at 127.0.0.1, which nobody else can reach."
        )
        return [Finding(text, fix="Make the program listen on 0.0.0.0, in its command or its configuration.")]
    declares = "the pods declare" if len(pods) > 1 or subject == "targetPort" else "the pod declares"
    if offered and (number, protocol) not in offered:
        text = f"{subject} is {port}, but {declares} {_written(offered, protocol)}."
        if sockets is not None:
            text += f" {name} listens on {_written(opened, protocol) or 'no port'}."
    elif sockets is not None:
        text = f"{subject} is {port}, but {name} listens on {_written(opened, protocol) or 'no port'}."
    else:
        return []
    choices = offered if sockets is None else opened
    if not choices:
        return [Finding(text, fix=f"Give the container a command that serves on port {number}.")]
    other = next((each for each, _ in choices if each == number), None)
    if other:
        return [Finding(text, fix=f"Use the protocol {dict(choices)[other]} beside {field}.")]
    return [Finding(text, fix=f"Change {field} to {choices[0][0]}.")]


def _written(ports: list[tuple[int, str]], usual: str) -> str:
    return some(
        str(port) if protocol == usual else f"{port}/{protocol}" for port, protocol in sorted(set(ports))
    )
