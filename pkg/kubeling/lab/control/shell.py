"""`kubeling node exec`: a command inside one of the lab's hosts, with that host's tools ready to use."""

import os
from collections.abc import Sequence

from kubeling.lab.control.lab import Lab
from kubeling.lab.errors import LabError
from kubeling.lab.hosts.namespaces import environment_with
from kubeling.lab.programs import tools
from kubeling.lab.programs.members import Member, members_of

# What a terminal needs. The rest of the user's environment may hold secrets, and a privileged pod could read it.
_FOR_THE_TERMINAL = ("TERM", "COLORTERM", "COLUMNS", "LINES")


def command_in(lab: Lab, name: str, command: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The arguments and the environment to run. With no command it is a shell."""
    status = lab.supervisor.status()
    hosts = {host["name"]: host for host in (*status["controlPlanes"], *status["nodes"])}
    host = hosts.get(name)
    if host is None:
        raise LabError(
            f"the lab has no node or control plane named {name}; it has {', '.join(list(hosts)[:20])}"
        )
    if host.get("hollow"):
        raise LabError(f"{name} is a hollow node: it is only simulated, and has no inside")
    if host["state"] == "stopped":
        raise LabError(f"{name} is stopped; start it with `kubeling node start {name}`")
    if host["pid"] and os.geteuid() != 0:
        raise LabError(f"entering {name} needs root: use sudo")

    variables = {key: os.environ[key] for key in _FOR_THE_TERMINAL if key in os.environ}
    variables |= {"HOME": "/root" if host["pid"] else os.environ.get("HOME", "/"), "PS1": f"{name}:\\w\\$ "}
    member = next((each for each in members_of(lab.folder.load()) if each.name == name), None)
    variables |= _for_etcdctl(lab, member) if member else {"CONTAINERD_NAMESPACE": "k8s.io"}

    shell = ["bash", "--norc"] if tools.find("bash") else ["sh"]
    # In a lab without real nodes, the control plane's host is the machine itself.
    entering = ["nsenter", "--target", str(host["pid"]), "--all", "--"] if host["pid"] else []
    return [*entering, *(command or shell)], environment_with(variables)


def _for_etcdctl(lab: Lab, member: Member) -> dict[str, str]:
    pki = lab.folder.pki
    return {
        "ETCDCTL_ENDPOINTS": f"https://127.0.0.1:{member.port('etcd')}",
        "ETCDCTL_CACERT": str(pki / "etcd-ca.crt"),
        "ETCDCTL_CERT": str(pki / "apiserver-etcd-client.crt"),
        "ETCDCTL_KEY": str(pki / "apiserver-etcd-client.key"),
    }
