"""What a proxy mode must do."""

import base64
import hashlib
from typing import Protocol

from kubeling.proxy.model import Endpoint, ServicePort
from kubeling.proxy.table import Changes


class Backend(Protocol):
    """`write` and `rewrite` return how many transactions with the kernel they made."""

    def record(self, changes: Changes) -> None:
        """Works out what is to be written."""

    async def write(self) -> int:
        """Writes what has changed since the last time. After a failure, `rewrite` must follow."""

    async def rewrite(self) -> int:
        """Writes everything, and removes what is left from before. No connection is broken by it."""

    async def is_intact(self) -> bool:
        """Whether the kernel still has all that was written."""

    def may_answer(self, port: ServicePort, source: Endpoint) -> bool:
        """Whether a flow to this service port that gets its answers from `source` can stay as it is."""

    async def run(self) -> None:
        """Whatever else the mode does, for as long as the proxy runs."""


def digest(*identity: object) -> str:
    """For the names of chains. These are upstream's, so its documentation fits our rules."""
    text = "".join(map(str, identity))
    return base64.b32encode(hashlib.sha256(text.encode()).digest()[:10]).decode()
