"""Checking and evaluating one expression.

The library ends an evaluation after 10,000 iterations. What could be slow or large without
iterating, `cost` finds before the expression is accepted.
"""

import re
import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from kubekit.cel.environment import cel, for_checking, for_evaluation

_STATUS_CODE = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")
_MISSING_KEY = re.compile(r'Key not found in map : "(.*)"')


class CelError(ValueError):
    """An expression does not compile, or its evaluation failed."""


class TooCostly(CelError):
    pass


def check(environment: Any, text: str, result_types: tuple[str, ...] = ()) -> bytes:
    """Returns the syntax tree. The types are spelled BOOL, STRING and so on. Raises CelError."""
    try:
        compiled = environment.compile(text)
    except RuntimeError as error:
        raise CelError(f"compilation failed: {_plain(error)}") from None
    if result_types and compiled.return_type().name() not in (*result_types, "DYN"):
        raise CelError(f"must evaluate to {' or '.join(result_types).lower()}")
    return bytes(compiled.serialize())


@lru_cache(maxsize=16)
def untyped_environment(*variables: str) -> Any:
    """An environment for `check`, in which these variables may hold anything."""
    return for_checking(dict.fromkeys(variables, cel.Type.DYN))


@lru_cache(maxsize=16)
def _runtime(variables: tuple[str, ...]) -> Any:
    return for_evaluation(*variables)


class Scope:
    """Values by name, converted once on each thread for any number of expressions."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._names = tuple(variables)
        self._variables = variables
        self._of_thread = threading.local()

    @property
    def _activation(self) -> Any:
        """The library's converted values work only on the thread that made them."""
        if not hasattr(self._of_thread, "activation"):
            self._of_thread.activation = _runtime(self._names).Activation(self._variables)
        return self._of_thread.activation

    def evaluate(self, text: str) -> Any:
        """Raises CelError."""
        try:
            result = _program(self._names, text).eval(self._activation)
            value = result.plain_value()
        except RuntimeError as error:
            if "Iteration budget" in str(error):
                raise TooCostly("operation cancelled: actual cost limit exceeded") from None
            raise CelError(_plain(error)) from None
        if result.type().name() == "ERROR":
            raise CelError(_plain(value))
        return value

    def holds(self, text: str) -> bool:
        value = self.evaluate(text)
        if not isinstance(value, bool):
            raise CelError("the result is not a bool")
        return value

    def message(self, text: str | None) -> str:
        """The result of a `messageExpression`; empty if it gives no single line of text."""
        try:
            value = text and self.evaluate(text)
        except CelError:
            return ""
        return value.strip() if isinstance(value, str) and "\n" not in value and len(value) <= 5120 else ""


@lru_cache(maxsize=4096)
def _program(variables: tuple[str, ...], text: str) -> Any:
    parsed = untyped_environment().compile(text, disable_check=True)
    return _runtime(variables).deserialize(parsed.serialize())


def _plain(error: object) -> str:
    return _MISSING_KEY.sub(r"no such key: \1", _STATUS_CODE.sub("", str(error)))
