"""Who a request is from."""

import base64
import contextlib
import dataclasses
import ssl
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import Unauthorized
from kubekit.apiserver.request import ANONYMOUS, Request, User
from kubekit.component_base.connection import connection_of

CREDENTIAL_ID = "authentication.kubernetes.io/credential-id"
# A browser cannot set a header on a WebSocket, so it sends its token as a subprotocol.
_TOKEN_PROTOCOL = "base64url.bearer.authorization.k8s.io."


class TokenHolder(NamedTuple):
    user: User
    # Those of the audiences asked about that the token is for.
    audiences: Sequence[str]


# Returns None when the request has no credential that it accepts.
Authenticator = Callable[[Request], Awaitable[User | None]]
# Of a token and the audiences that it must be for one of. Returns None for a token of another kind,
# and raises Unauthorized, with the reason, for a bad one of its own kind.
TokenAuthenticator = Callable[[str, Sequence[str]], Awaitable[TokenHolder | None]]


async def client_certificate(request: Request) -> User | None:
    """TLS verified the certificate when the connection began. It may have expired since."""
    certificate = connection_of(request.scope).certificate
    if certificate is None:
        return None
    user, expiry = _holder(certificate["subject"], certificate["notAfter"], certificate["sha256"])
    if clock.machine_now() > expiry:
        raise Unauthorized("Unauthorized")
    return user if user.name else None


@lru_cache(maxsize=4096)
def _holder(subject: Any, not_after: str, fingerprint: str) -> tuple[User, float]:
    attributes = [attribute for part in subject for attribute in part]
    groups = tuple(value for key, value in attributes if key == "organizationName")
    extra = {CREDENTIAL_ID: [f"X509SHA256={fingerprint}"]}
    user = User(dict(attributes).get("commonName", ""), groups, extra=extra)
    return authenticated(user), ssl.cert_time_to_seconds(not_after)


def authenticated(user: User) -> User:
    if "system:authenticated" in user.groups:
        return user
    return User(user.name, (*user.groups, "system:authenticated"), user.uid, user.extra)


@dataclasses.dataclass
class BearerTokens:
    """The authenticator for every kind of token that a server accepts."""

    kinds: Sequence[TokenAuthenticator]
    own_audiences: Sequence[str] = ()

    async def __call__(self, request: Request) -> User | None:
        if not (token := token_of(request)):
            return None
        try:
            return (await self.review(token, self.own_audiences)).user
        except Unauthorized:
            return None

    async def review(self, token: str, audiences: Sequence[str]) -> TokenHolder:
        """Raises Unauthorized, with the reason."""
        for kind in self.kinds:
            if holder := await kind(token, audiences):
                return holder
        raise Unauthorized("invalid bearer token")


def for_own_audiences(
    holder_of: Callable[[str], Awaitable[User | None]], own_audiences: Sequence[str]
) -> TokenAuthenticator:
    """A token that names no audience is for the API server alone."""

    async def authenticate(token: str, audiences: Sequence[str]) -> TokenHolder | None:
        shared = [audience for audience in audiences if audience in own_audiences]
        user = await holder_of(token) if shared or not audiences else None
        return TokenHolder(authenticated(user), shared) if user else None

    return authenticate


def token_of(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    if "sec-websocket-protocol" in request.headers:
        for protocol in ",".join(request.header_values("sec-websocket-protocol")).split(","):
            if encoded := protocol.partition(_TOKEN_PROTOCOL)[2].strip():
                with contextlib.suppress(ValueError):
                    return base64.urlsafe_b64decode(encoded + "==").decode()
                return encoded
    return ""


@dataclasses.dataclass
class Authentication:
    authenticators: Sequence[Authenticator]
    allow_anonymous: bool

    async def __call__(self, request: Request) -> User:
        """Raises Unauthorized. One good credential is enough, and a bad one is never taken as anonymous."""
        refused = False
        for authenticator in self.authenticators:
            try:
                if user := await authenticator(request):
                    return authenticated(user)
            except Unauthorized:
                refused = True
        if self.allow_anonymous and not refused and not token_of(request):
            return ANONYMOUS
        raise Unauthorized("Unauthorized")
