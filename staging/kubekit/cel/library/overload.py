"""One row of the library: a function for one combination of types."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from kubekit.cel.library.prices import UNIT, Price
from kubekit.cel.types import Type, parse_types
from kubekit.cel.values import no_such_overload, type_of


@dataclass(frozen=True, slots=True, eq=False)
class Overload:
    name: str
    is_method: bool
    # A method's receiver is the first.
    parameters: tuple[Type, ...]
    result: Type
    is_generic: bool
    # It may raise ValueError.
    function: Callable[..., Any]
    price: Price
    # By the classes of some arguments: whether it takes them. It fills as they are met.
    _verdicts: dict[tuple[type, ...], bool]

    def takes(self, arguments: Sequence[Any], classes: tuple[type, ...]) -> bool:
        if classes not in self._verdicts:
            is_as_many = len(arguments) == len(self.parameters)
            self._verdicts[classes] = is_as_many and all(map(_is_of, arguments, self.parameters))
        return self._verdicts[classes]


def function(
    name: str,
    signature: str,
    implementation: Callable[..., Any],
    price: Price = UNIT,
    is_method: bool = False,
) -> Overload:
    """A signature reads `list($A), int -> $A`."""
    *parameters, result = parse_types(signature)
    return Overload(name, is_method, tuple(parameters), result, "$" in signature, implementation, price, {})


def method(name: str, signature: str, implementation: Callable[..., Any], price: Price = UNIT) -> Overload:
    return function(name, signature, implementation, price, is_method=True)


def succeeds(parse: Callable[..., object]) -> Callable[..., bool]:
    """Makes `isQuantity` from `quantity`, and so on."""

    def check(*arguments: Any) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return check


def overload_for(candidates: Sequence[Overload], arguments: Sequence[Any]) -> Overload:
    """By the values themselves, since a `dyn` can be anything. Raises CelError."""
    classes = tuple(map(type, arguments))
    for overload in candidates:
        if overload.takes(arguments, classes):
            return overload
    raise no_such_overload()


def _is_of(value: Any, declared: Type) -> bool:
    return declared.is_variable or declared.is_dynamic or type_of(value).name == declared.name
