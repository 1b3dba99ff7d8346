"""The CEL library, set up with the extensions and the functions that Kubernetes offers."""

import itertools
from collections.abc import Mapping
from functools import cache
from typing import Any

from cel_expr_python import cel

from kubekit.cel import authorizer, functions

__all__ = ["cel", "for_checking", "for_evaluation"]

_EXTENSIONS = ("bindings", "lists", "optional", "sets", "strings")
# Only for parsing: it declares the function of `_map_building`, and leaves no room to implement it.
_MACROS = "two-var-comprehensions"
_NUMBERS = ("int", "uint", "double")


def for_evaluation(*variables: str) -> Any:
    return cel.NewEnv(
        config=_config(),
        variables=dict.fromkeys(variables, cel.Type.DYN),
        extensions=[_kubernetes(), _map_building()],
    )


def for_checking(variables: Mapping[str, Any], types: Any = None) -> Any:
    """`types` is a protobuf descriptor pool."""
    return cel.NewEnv(types, _config(_MACROS), variables, [_kubernetes(), _mixed_comparisons()])


def _config(*more: str) -> Any:
    return cel.NewEnvConfigFromYaml(
        "extensions:" + "".join(f"\n- name: {name}" for name in (*_EXTENSIONS, *more))
    )


@cache
def _mixed_comparisons() -> Any:
    """The library compares numbers of different types, but its checker does not know that it can."""
    pairs = list(itertools.permutations(_NUMBERS, 2))
    declarations = [
        cel.FunctionDecl(
            name, [cel.Overload(f"{name}{pair}", cel.Type.BOOL, [*map(_type, pair)]) for pair in pairs]
        )
        for name in ("_<_", "_<=_", "_>_", "_>=_")
    ]
    return cel.CelExtension("comparisons", declarations)


@cache
def _map_building() -> Any:
    """`transformMap` and `transformMapEntry` expand to a function that the library declares but cannot run."""
    whole = cel.Type.MAP
    anything = cel.Type.DYN
    overloads = [
        cel.Overload(
            "insert one",
            whole,
            [whole, anything, anything],
            False,
            lambda into, key, value: _merged(into, {key: value}),
        ),
        cel.Overload("insert all", whole, [whole, whole], False, _merged),
    ]
    return cel.CelExtension("maps", [cel.FunctionDecl("cel.@mapInsert", overloads)])


def _merged(into: dict[Any, Any], entries: dict[Any, Any]) -> dict[Any, Any]:
    for key in entries.keys() & into.keys():
        raise ValueError(f"insert failed: key {key} already exists")
    return into | entries


@cache
def _kubernetes() -> Any:
    overloads: dict[str, list[Any]] = {}
    for signature, function in (functions.FUNCTIONS | authorizer.FUNCTIONS).items():
        receiver, _, call = signature.rpartition(":")
        name, _, rest = call.partition("(")
        parameters, _, result = rest.partition(") ")
        types = [_type(each) for each in (receiver, *parameters.split(", ")) if each]
        overload = cel.Overload(signature, _type(result), types, bool(receiver), function)
        overloads.setdefault(name, []).append(overload)
    return cel.CelExtension("kubernetes", [cel.FunctionDecl(*item) for item in overloads.items()])


def _type(name: str) -> Any:
    return getattr(cel.Type, name.upper())
