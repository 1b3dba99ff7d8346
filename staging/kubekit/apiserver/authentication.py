"""Who a request is from."""

import dataclasses
import ssl
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from typing import Any

from kubekit.apimachinery.errors import Unauthorized
from kubekit.apiserver.request import ANONYMOUS, Request, User

# Returns None when the request has no credential that it accepts.
Authenticator = Callable[[Request], Awaitable[User | None]]


async def client_certificate(request: Request) -> User | None:
    """TLS verified the certificate when the connection began. It may have expired since."""
    certificate = request.scope["state"]["peer_certificate"]
    if certificate is None:
        return None
    user, expiry = _holder(certificate["subject"], certificate["notAfter"])
    if time.time() > expiry or not user.name:
        raise Unauthorized("Unauthorized")
    return user


@lru_cache(maxsize=4096)
def _holder(subject: Any, not_after: str) -> tuple[User, float]:
    attributes = [attribute for part in subject for attribute in part]
    groups = tuple(value for key, value in attributes if key == "organizationName")
    return User(dict(attributes).get("commonName", ""), groups), ssl.cert_time_to_seconds(not_after)


@dataclasses.dataclass
class Authentication:
    authenticators: Sequence[Authenticator]
    allow_anonymous: bool

    async def __call__(self, request: Request) -> User:
        """Raises Unauthorized. A credential that nobody accepts is never taken as anonymous."""
        for authenticator in self.authenticators:
            if user := await authenticator(request):
                if "system:authenticated" in user.groups:
                    return user
                return User(user.name, (*user.groups, "system:authenticated"), user.uid, user.extra)
        if self.allow_anonymous and "authorization" not in request.headers:
            return ANONYMOUS
        raise Unauthorized("Unauthorized")
