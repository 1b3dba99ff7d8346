"""One exception tree for API failures: the server raises them, and the client raises them again."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, ClassVar, Self

from kubekit.api.resource import Resource
from kubekit.apimachinery.field_errors import FieldError


class ApiError(Exception):
    """A request to the API server did not succeed."""


class Unreachable(ApiError):
    """No answer came. A write may or may not have happened."""


class StatusError(ApiError):
    """A failure that travels as a Status object."""

    code = 500
    reason = ""
    _by_reason: ClassVar[dict[str, type[StatusError]]] = {}
    _by_code: ClassVar[dict[int, type[StatusError]]] = {}

    def __init_subclass__(cls) -> None:
        cls.reason = cls.__name__
        cls._by_reason.setdefault(cls.reason, cls)
        cls._by_code.setdefault(cls.code, cls)

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.metadata: dict[str, str] = {}
        self.details = {key: value for key, value in details.items() if value}

    @classmethod
    def about(cls, resource: Resource[Any], name: str, message: str, **details: Any) -> Self:
        return cls(message, name=name, group=resource.group, kind=resource.plural, **details)

    @staticmethod
    def from_status(status: dict[str, Any]) -> StatusError:
        code = status.get("code") or 500
        reason = status.get("reason", "")
        kind = StatusError._by_reason.get(reason) or StatusError._by_code.get(code, StatusError)
        error = kind(status.get("message", ""))
        error.code = code
        error.reason = reason
        error.details = status.get("details") or {}
        return error

    def status(self) -> dict[str, Any]:
        status = {"kind": "Status", "apiVersion": "v1", "metadata": self.metadata, "status": "Failure"}
        extras = {"message": self.message, "reason": self.reason, "details": self.details, "code": self.code}
        return status | {key: value for key, value in extras.items() if value}

    def has_cause(self, reason: str) -> bool:
        return any(cause.get("reason") == reason for cause in self.details.get("causes", ()))


class BadRequest(StatusError):
    code = 400


class Unauthorized(StatusError):
    code = 401


class Forbidden(StatusError):
    code = 403

    @classmethod
    def of(cls, resource: Resource[Any], name: str, why: str, **details: Any) -> Self:
        subject = f"{resource.qualified_name} {_quoted(name)}" if name else resource.qualified_name
        return cls.about(resource, name, f"{subject} is forbidden: {why}", **details)


class NotFound(StatusError):
    code = 404

    @classmethod
    def of(cls, resource: Resource[Any], name: str) -> Self:
        return cls.about(resource, name, f"{resource.qualified_name} {_quoted(name)} not found")


class MethodNotAllowed(StatusError):
    code = 405


class NotAcceptable(StatusError):
    code = 406


class Conflict(StatusError):
    code = 409

    @classmethod
    def of(cls, resource: Resource[Any], name: str, why: str) -> Self:
        subject = f"{resource.qualified_name} {_quoted(name)}"
        return cls.about(resource, name, f"Operation cannot be fulfilled on {subject}: {why}")


class AlreadyExists(StatusError):
    code = 409

    @classmethod
    def of(cls, resource: Resource[Any], name: str) -> Self:
        return cls.about(resource, name, f"{resource.qualified_name} {_quoted(name)} already exists")


class Expired(StatusError):
    code = 410


class RequestEntityTooLarge(StatusError):
    code = 413


class UnsupportedMediaType(StatusError):
    code = 415


class Invalid(StatusError):
    code = 422

    @classmethod
    def of(cls, group: str, kind: str, name: str, errors: Iterable[FieldError]) -> Self:
        causes = [{"reason": error.reason, "message": error.message, "field": error.path} for error in errors]
        texts = list(dict.fromkeys(f"{cause['field']}: {cause['message']}" for cause in causes))
        summary = texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"
        subject = f"{kind}.{group}" if group else kind
        message = f"{subject} {_quoted(name)} is invalid: {summary}"
        return cls(message, name=name, group=group, kind=kind, causes=causes)


class TooManyRequests(StatusError):
    code = 429


class InternalError(StatusError):
    code = 500


class Unclassified(StatusError):
    """A client's mistake that upstream has never given a code of its own. It gets 500, and no reason."""

    code = 500

    def status(self) -> dict[str, Any]:
        return {key: value for key, value in super().status().items() if key != "reason"}


class ServiceUnavailable(StatusError):
    code = 503


class Timeout(StatusError):
    code = 504


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
