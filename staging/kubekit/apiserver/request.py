"""One request: who sent it, and what its method and path ask for."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

from starlette.types import ASGIApp, Receive, Scope

from kubekit.apimachinery.errors import BadRequest, RequestEntityTooLarge
from kubekit.apimachinery.times import parse_duration

MAX_BODY_BYTES = 3 * 2**20
VERBS = {
    "GET": "get",
    "HEAD": "get",
    "POST": "create",
    "PUT": "update",
    "PATCH": "patch",
    "DELETE": "delete",
}


@dataclass(frozen=True, slots=True)
class User:
    name: str
    groups: tuple[str, ...] = ()
    uid: str = ""
    extra: Mapping[str, list[str]] = field(default_factory=dict)

    @staticmethod
    def from_info(info: Mapping[str, Any]) -> User:
        groups = tuple(info.get("groups") or ())
        return User(info.get("username", ""), groups, info.get("uid", ""), info.get("extra") or {})

    def info(self) -> dict[str, Any]:
        """As the API's UserInfo."""
        fields = {"username": self.name, "uid": self.uid, "groups": list(self.groups), "extra": self.extra}
        return {key: value for key, value in fields.items() if value}


ANONYMOUS = User("system:anonymous", ("system:unauthenticated",))


@dataclass(slots=True)
class Target:
    """What a request acts on, which is also what authorization decides about."""

    verb: str
    path: str = ""
    group: str = ""
    version: str = ""
    # The rest is empty when the path names no resource.
    resource: str = ""
    subresource: str = ""
    namespace: str = ""
    name: str = ""
    rest: tuple[str, ...] = ()  # the segments after the subresource
    field_selector: str = ""
    # Whether the path has `namespaces/NAMESPACE/` before the resource, which a Namespace's own path has not.
    below_namespace: bool = False


class Request:
    __slots__ = (
        "annotations",
        "content",
        "decision",
        "emptied",
        "field_complaints",
        "headers",
        "impersonator",
        "method",
        "query",
        "query_items",
        "receive",
        "scope",
        "target",
        "user",
        "warnings",
    )

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.scope = scope
        self.receive = receive
        self.method: str = scope.get("method", "GET")
        self.headers: dict[str, str] = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]
        }
        raw_query = scope["query_string"]
        self.query_items: list[tuple[str, str]] = (
            parse_qsl(raw_query.decode("latin-1"), keep_blank_values=True) if raw_query else []
        )
        self.query = dict(reversed(self.query_items))  # of repeated parameters, the first counts
        self.user = ANONYMOUS
        # For the audit log: who is acting as `user`, and whether and why the request was allowed.
        self.impersonator: User | None = None
        self.decision: tuple[bool, str] | None = None
        self.annotations: dict[str, str] = {}
        self.content: Any = None  # the body, once it has been parsed
        self.field_complaints: list[str] = []  # what was noticed then; see endpoints/field_validation.py
        self.emptied: list[str] = []  # see `Decoder.emptied`
        # Slashes at either end mean nothing.
        self.target = Target(self.method.lower(), "/" + scope["path"].strip("/"))
        # Sent back as Warning headers.
        self.warnings: list[str] = []

    def header_values(self, name: str) -> list[str]:
        """Every line of a header, of which `headers` has only the last."""
        wanted = name.encode("latin-1")
        return [value.decode(errors="replace") for key, value in self.scope["headers"] if key == wanted]

    def switch(self, name: str) -> bool:
        return self.query.get(name, "false").lower() not in ("false", "0")

    def number(self, name: str) -> int | None:
        text = self.query.get(name)
        if not text:
            return None
        if len(text) > 19 or not (text.isascii() and text.removeprefix("-").isdigit()):
            raise BadRequest(f"the parameter {name} must be an integer, not {text[:64]!r}")
        return int(text)

    def timeout(self) -> float:
        """How long the client is going to wait, in seconds. 0 if it does not say."""
        text = self.query.get("timeout")
        try:
            return max(parse_duration(text), 0) if text else 0
        except ValueError as error:
            raise BadRequest(f"invalid timeout specified in the request URL: {error}") from None

    async def body(self) -> bytes:
        """Can be read once."""
        too_large = int(self.headers.get("content-length", 0)) > MAX_BODY_BYTES
        content = bytearray()
        more = not too_large
        while more:
            message = await self.receive()
            if message["type"] != "http.request":
                raise BadRequest("the connection closed before the body was complete")
            content += message.get("body", b"")
            too_large = len(content) > MAX_BODY_BYTES
            more = message.get("more_body", False) and not too_large
        if too_large:
            raise RequestEntityTooLarge(f"Request entity too large: limit is {MAX_BODY_BYTES}")
        return bytes(content)


# Returns the response, which is any ASGI application, or raises a StatusError.
Handler = Callable[[Request], Awaitable[ASGIApp]]
