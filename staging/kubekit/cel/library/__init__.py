"""The functions that expressions can call: CEL's own, its extensions, and those that Kubernetes adds.

Each module has a table of overloads. A row gives a signature for the checker, a Python function for the
interpreter, and a price for both the estimate and the evaluation. To add a function, add a row.
"""

from kubekit.cel import types
from kubekit.cel.library import (
    authorizer,
    conversions,
    formatting,
    lists,
    named_formats,
    network,
    operators,
    optionals,
    quantities,
    strings,
    times,
    versions,
)
from kubekit.cel.library.overload import Overload

# The types that an expression can name, as in `type(self) == string`.
TYPE_NAMES = {
    each.name: each
    for each in (
        *(types.BOOL, types.BYTES, types.DOUBLE, types.INT, types.STRING, types.UINT, types.NULL),
        *(types.DURATION, types.TIMESTAMP, types.LIST, types.MAP, types.OPTIONAL, types.TYPE),
        *(network.Address.TYPE, network.Range.TYPE),
    )
}


def _by_name(overloads: list[Overload]) -> dict[str, tuple[Overload, ...]]:
    grouped: dict[str, tuple[Overload, ...]] = {}
    for overload in overloads:
        grouped[overload.name] = (*grouped.get(overload.name, ()), overload)
    return grouped


_OVERLOADS = [
    *operators.OVERLOADS,
    *conversions.OVERLOADS,
    *times.OVERLOADS,
    *lists.OVERLOADS,
    *strings.OVERLOADS,
    *formatting.OVERLOADS,
    *optionals.OVERLOADS,
    *quantities.OVERLOADS,
    *versions.OVERLOADS,
    *network.OVERLOADS,
    *named_formats.OVERLOADS,
    *authorizer.OVERLOADS,
]
_FOR_NEW = _by_name(_OVERLOADS)
_FOR_STORED = _by_name([*_OVERLOADS, *lists.STORED_ONLY, *strings.STORED_ONLY, *quantities.STORED_ONLY])


def overloads_of(name: str, is_stored: bool) -> tuple[Overload, ...]:
    """Upstream lets a function into new expressions one release after it can run it, so that a downgrade is safe."""
    return (_FOR_STORED if is_stored else _FOR_NEW).get(name, ())
