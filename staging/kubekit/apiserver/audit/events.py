"""The middleware that turns each request into audit events, one line of JSON each."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kubekit.apimachinery import chance, clock
from kubekit.apimachinery.objects import Object, dig
from kubekit.apiserver.audit.policy import Policy, Rule, Stage
from kubekit.apiserver.limits import is_stream
from kubekit.apiserver.request import MAX_BODY_BYTES, Request, User

# By (resource, subresource). Whatever the policy says, their bodies are never recorded.
_CONFIDENTIAL = {("secrets", ""), ("tokenreviews", ""), ("serviceaccounts", "token")}
# JSON may leave these as they are, but some readers take them for the end of a line.
_LINE_BREAKS = {character.encode(): b"\\u%04x" % ord(character) for character in "\x85\u2028\u2029"}
_NOBODY = User("")


@dataclass
class Audit:
    """Stands in front of the Guard, so that it sees refusals too."""

    app: ASGIApp
    policy: Policy
    write: Callable[[bytes], object]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = _Exchange(self, scope, send)
        try:
            await self.app(scope, receive, exchange.send)
        finally:
            exchange.complete()


class _Exchange:
    """One request and its answer. Who sent it is known, and so the rule, only once the answer begins."""

    def __init__(self, audit: Audit, scope: Scope, send: Send) -> None:
        self._audit = audit
        self._scope = scope
        self._send = send
        self._id = chance.uid()
        self._received = clock.now()
        self._answer = bytearray()
        self._code = 0
        self._begun = False
        self._rule: Rule | None = None

    @property
    def _request(self) -> Request:
        request: Request = self._scope["request"]
        return request

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (b"audit-id", self._id.encode())]
            self._code = message["status"]
            self._begin()
            if is_stream(self._request.target) and self._code < 400:
                self._record("ResponseStarted")
        elif self._rule:
            if self._level() == "RequestResponse" and len(self._answer) <= MAX_BODY_BYTES:
                self._answer += message.get("body", b"")
            if not message.get("more_body") and self._code != 101:
                self.complete()  # first, so that the client finds the line once it has its answer
        await self._send(message)

    def complete(self) -> None:
        self._begin()
        self._record("ResponseComplete")
        self._rule = None

    def _begin(self) -> None:
        if not self._begun and "request" in self._scope:
            self._begun = True
            self._rule = self._audit.policy.rule_for(self._caller(), self._request.target)
            self._record("RequestReceived")

    def _caller(self) -> User:
        return _NOBODY if self._code == 401 else self._request.impersonator or self._request.user

    def _level(self) -> str:
        target = self._request.target
        has_bodies = target.resource and not is_stream(target)
        confidential = (target.resource, target.subresource) in _CONFIDENTIAL
        return self._rule.level if self._rule and has_bodies and not confidential else "Metadata"

    def _record(self, stage: Stage) -> None:
        if not self._rule or stage in self._rule.omit_stages or stage in self._audit.policy.omit_stages:
            return
        event = self._event(stage) | ({} if stage == "RequestReceived" else self._outcome())
        line = orjson.dumps({key: value for key, value in event.items() if value is not None})
        if not line.isascii():
            for character, escaped in _LINE_BREAKS.items():
                line = line.replace(character, escaped)
        self._audit.write(line + b"\n")

    def _event(self, stage: Stage) -> Object:
        request = self._request
        scope = self._scope
        uri = scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b"")
        return {
            "kind": "Event",
            "apiVersion": "audit.k8s.io/v1",
            "level": self._level(),
            "auditID": self._id,
            "stage": stage,
            "requestURI": uri.decode(errors="replace"),
            "verb": request.target.verb,
            "user": self._caller().info(),
            "impersonatedUser": request.user.info() if request.impersonator else None,
            "sourceIPs": [scope["client"][0]] if scope.get("client") else None,
            "userAgent": request.headers.get("user-agent", "")[:1024] or None,
            "objectRef": self._reference() if request.target.resource else None,
            "requestReceivedTimestamp": _timestamp(self._received),
            "stageTimestamp": _timestamp(self._received if stage == "RequestReceived" else clock.now()),
        }

    def _reference(self) -> Object:
        target = self._request.target
        name = self._request.target.name
        if not name and target.verb == "create":
            name = dig(self._request.content, "metadata", "name")
        parts = {
            "resource": target.resource,
            "namespace": target.namespace,
            "name": name[:253] if isinstance(name, str) else None,
            "apiGroup": target.group,
            "apiVersion": target.version,
            "subresource": target.subresource,
        }
        return {key: value for key, value in parts.items() if value}

    def _outcome(self) -> Object:
        outcome: Object = {"responseStatus": {"metadata": {}, "code": self._code} if self._code else None}
        if decision := self._request.decision:
            outcome["annotations"] = self._request.annotations | {
                "authorization.k8s.io/decision": "allow" if decision[0] else "forbid",
                "authorization.k8s.io/reason": decision[1],
            }
        if self._level() != "Metadata":
            outcome["requestObject"] = self._recorded(self._request.content)
            with contextlib.suppress(orjson.JSONDecodeError):  # it is YAML, compressed, or too long
                outcome["responseObject"] = self._recorded(orjson.loads(self._answer))
        return outcome

    def _recorded(self, content: Any) -> orjson.Fragment | None:
        assert self._rule
        own = self._rule.omit_managed_fields
        if self._audit.policy.omit_managed_fields if own is None else own:
            content = _without_managed_fields(content)
            if isinstance(items := dig(content, "items"), list):
                content = content | {"items": list(map(_without_managed_fields, items))}
        with contextlib.suppress(orjson.JSONEncodeError):  # it is nested too deeply
            return None if content is None else orjson.Fragment(orjson.dumps(content))
        return None


def _without_managed_fields(obj: Any) -> Any:
    if not isinstance(metadata := dig(obj, "metadata"), dict):
        return obj
    return obj | {"metadata": {key: value for key, value in metadata.items() if key != "managedFields"}}


def _timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
