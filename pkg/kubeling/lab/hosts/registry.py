"""The lab's image registry. It runs on the gateway, and has one name for the machine and the nodes.

The machine pushes to `localhost:PORT`, which is relayed. A node's containerd is told that this name means the gateway.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import CONFIG_MAPS
from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.objects import Object
from kubeling.lab.network import addresses
from kubeling.lab.programs.components import Command

ADDRESS = addresses.GATEWAY, addresses.REGISTRY_PORT
_ON_THE_NETWORK = f"{addresses.GATEWAY}:{addresses.REGISTRY_PORT}"
_HOSTS_FILE = f"""\
# Written by `kubeling up --registry`.
server = "http://{_ON_THE_NETWORK}"
[host."http://{_ON_THE_NETWORK}"]
"""


def registry_command(home: Path) -> Command:
    """Writes its configuration too."""
    home.mkdir(exist_ok=True)
    config = {
        "version": "0.1",
        "log": {"level": "warn"},
        "storage": {"filesystem": {"rootdirectory": str(home / "data")}, "delete": {"enabled": True}},
        # An upload's address must lead back through the relay.
        "http": {"addr": f":{addresses.REGISTRY_PORT}", "relativeurls": True},
    }
    (home / "config.yaml").write_text(yaml_codec.dump(config))
    return Command(
        "registry", ["docker-registry", "serve", str(home / "config.yaml")], addresses.REGISTRY_PORT
    )


def tell_containerd(registries: Path, name: str | None) -> None:
    """`registries` is a node's folder of hosts.toml files. With no `name`, ours are removed."""
    for file in list(registries.glob("*/hosts.toml")):
        if file.read_bytes() == _HOSTS_FILE.encode():
            file.unlink()
    for alias in (name, name.replace("localhost", "127.0.0.1")) if name else ():
        (registries / alias).mkdir(exist_ok=True)
        if not (registries / alias / "hosts.toml").exists():
            (registries / alias / "hosts.toml").write_text(_HOSTS_FILE)


def registry_objects(name: str) -> Iterator[tuple[Resource[Any], Object]]:
    """The ConfigMap in which Tilt, Skaffold and others look for a cluster's registry."""
    hosting = yaml_codec.dump({"host": name, "hostFromClusterNetwork": _ON_THE_NETWORK})
    metadata = {"namespace": "kube-public", "name": "local-registry-hosting"}
    yield CONFIG_MAPS, {"metadata": metadata, "data": {"localRegistryHosting.v1": hosting}}
