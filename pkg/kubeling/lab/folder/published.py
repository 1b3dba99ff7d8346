"""`--publish`: a port of the machine that leads to a node port."""

from collections.abc import Iterable
from ipaddress import IPv4Address

from pydantic import BaseModel, Field

from kubeling.lab.errors import LabError


class PublishedPort(BaseModel):
    address: IPv4Address
    port: int = Field(ge=1, le=65535)
    node_port: int = Field(ge=1, le=65535)


def parse_published(texts: Iterable[str]) -> list[PublishedPort]:
    published = [_parse(text) for text in texts if text]
    places = [(each.address, each.port) for each in published]
    if twice := [port for address, port in places if places.count((address, port)) > 1]:
        raise LabError(f"--publish: the port {twice[0]} is given twice")
    return published


def _parse(text: str) -> PublishedPort:
    if text.lower().endswith(("/udp", "/sctp")):
        raise LabError(f"--publish {text}: only TCP can be published")
    parts = text.lower().removesuffix("/tcp").replace("localhost", "127.0.0.1").split(":")
    try:
        address, port, node_port = parts if len(parts) == 3 else ["127.0.0.1", *parts]
        return PublishedPort(address=IPv4Address(address), port=int(port), node_port=int(node_port))
    except ValueError:
        raise LabError(
            f"--publish {text!r} is not [ADDRESS:]HOSTPORT:NODEPORT, such as 8080:30080, with ports up to 65535"
        ) from None
