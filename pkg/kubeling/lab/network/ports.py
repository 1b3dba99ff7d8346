"""Choosing a lab's ports on the machine's loopback."""

import contextlib
import socket

from kubeling.lab.errors import LabError
from kubeling.lab.folder.spec import LabSpec
from kubeling.lab.hosts.namespaces import Host
from kubeling.lab.network.relay import Address, listen_on
from kubeling.lab.programs.members import STANDARD_PORTS, members_of

_API = "kube-apiserver"
# The one that guides to kind use, and so many a Makefile.
_REGISTRY_PORT = 5001


def require_free_ports(spec: LabSpec) -> None:
    """Those that the user has chosen. For a new lab, so that a busy one leaves no folder behind."""
    with contextlib.ExitStack() as listeners:
        if spec.settings.port:
            listeners.enter_context(_listen_for_api(spec.settings.port))
        for each in spec.settings.publish:
            listeners.enter_context(listen_for("--publish", (str(each.address), each.port), "another port"))


def take_ports(spec: LabSpec) -> socket.socket:
    """Notes them in the spec, and returns the API's, listening."""
    wanted = spec.settings.port
    last = spec.ports
    api = _listen_for_api(wanted) if wanted else _listen_near(last.get(_API, 0))
    on_machine = [] if spec.namespaced else members_of(spec)
    names = {member.name_of(program) for member in on_machine for program in STANDARD_PORTS} - {_API}
    others = {name: _listen_near(last.get(name, 0)) for name in sorted(names)}
    spec.ports = {name: listener.getsockname()[1] for name, listener in ({_API: api} | others).items()}
    if "registry" in last:
        spec.ports["registry"] = last["registry"]
    for listener in others.values():
        listener.close()
    return api


def take_registry_port(spec: LabSpec) -> socket.socket:
    """Once chosen it never changes, since it is a part of every image's name."""
    if "registry" not in spec.ports:
        listener = _listen_near(_REGISTRY_PORT)
        spec.ports["registry"] = listener.getsockname()[1]
        return listener
    return listen_for("the registry", ("127.0.0.1", spec.ports["registry"]), "--no-registry")


def listen_for(purpose: str, address: Address, way_out: str) -> socket.socket:
    try:
        return listen_on(Host(), address)
    except OSError as error:
        where = f"{address[0]}:{address[1]}"
        raise LabError(
            f"cannot listen on {where} for {purpose}: {error.strerror}; free it, or use {way_out}"
        ) from None


def _listen_for_api(port: int) -> socket.socket:
    try:
        return listen_on(Host(), ("127.0.0.1", port))
    except OSError as error:
        raise LabError(
            f"cannot listen on 127.0.0.1:{port}: {error.strerror}; free it, or choose another --port"
        ) from None


def _listen_near(port: int) -> socket.socket:
    """On that port if it is free, and otherwise on any."""
    with contextlib.suppress(OSError):
        return listen_on(Host(), ("127.0.0.1", port))
    return listen_on(Host(), ("127.0.0.1", 0))
