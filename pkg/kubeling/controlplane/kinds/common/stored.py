"""The strategy of a kind on which nothing acts. It is stored so that charts which create it can be installed."""

from collections.abc import Sequence
from typing import Any

from kubekit.apimachinery.field_errors import Errors
from kubekit.apimachinery.objects import AnyObject
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Column, Strategy, spec_of
from kubeling.validation.common import items_of, needs, unique


def only_stored(
    *columns: Column, after_age: Sequence[Column] = (), generations: bool = False, **rules: Any
) -> Strategy:
    """`rules` are further fields of the strategy."""
    return Strategy(
        only_stored=True,
        generation_of=spec_of if generations else None,
        columns=[NAME, *columns, AGE, *after_age],
        **rules,
    )


def check_condition_types(status: AnyObject, path: str) -> Errors:
    yield from unique(status.get("conditions"), "type", f"{path}.conditions")
    for condition, where in items_of(status, "conditions", path):
        yield from needs(condition, where, "type")
