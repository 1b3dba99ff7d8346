"""`format.dns1123Label().validate(name)`: the checks that built-in kinds make, for custom ones.

The result is an optional list of complaints, so a valid string gives none.
"""

from collections.abc import Callable
from dataclasses import dataclass

from kubekit.apimachinery import names
from kubekit.apimachinery.formats import has_format
from kubekit.cel.library import prices
from kubekit.cel.library.overload import function, method
from kubekit.cel.types import Type
from kubekit.cel.values import NONE, Optional, Value


@dataclass(frozen=True, slots=True, eq=False)
class Format(Value):
    TYPE = Type("kubernetes.NamedFormat")
    check: names.NameCheck
    # A check costs as much as a regular expression of this length.
    pattern_size: int


def _as_prefix(check: names.NameCheck) -> names.NameCheck:
    """For `generateName`, which may end in a dash."""
    return lambda text: check(text[:-2] + "a" if len(text) > 1 and text.endswith("-") else text)


def _of_openapi(name: str) -> names.NameCheck:
    return lambda text: None if has_format(text, name) else f"invalid {name}"


_FORMATS = {
    "dns1123Label": Format(names.dns_label, 30),
    "dns1123Subdomain": Format(names.dns_subdomain, 60),
    "dns1035Label": Format(names.dns_1035_label, 30),
    "dns1123LabelPrefix": Format(_as_prefix(names.dns_label), 30),
    "dns1123SubdomainPrefix": Format(_as_prefix(names.dns_subdomain), 60),
    "dns1035LabelPrefix": Format(_as_prefix(names.dns_1035_label), 30),
    "qualifiedName": Format(names.qualified_name, 60),
    "labelValue": Format(names.label_value, 40),
    "uri": Format(_of_openapi("uri"), 1103),
    "uuid": Format(_of_openapi("uuid"), 70),
    "byte": Format(_of_openapi("byte"), 84),
    "date": Format(_of_openapi("date"), 71),
    "datetime": Format(_of_openapi("datetime"), 71),
}


def _validate(format: Format, text: str) -> Optional:
    complaint = format.check(text)
    return Optional([complaint]) if complaint else NONE


def _named(name: str) -> Optional:
    return Optional(_FORMATS[name]) if name in _FORMATS else NONE


def _giving(format: Format) -> Callable[[], Format]:
    return lambda: format


_VALIDATES = prices.Price(
    # The estimate does not know which format it is.
    worst=lambda bounds: prices.reading(bounds[1].size) * 32,
    actual=lambda arguments: prices.matching(len(arguments[1]), arguments[0].pattern_size),
)
_F = Format.TYPE.name

OVERLOADS = [
    *(function(f"format.{name}", f"-> {_F}", _giving(format)) for name, format in _FORMATS.items()),
    function("format.named", f"string -> optional({_F})", _named),
    method("validate", f"{_F}, string -> optional(list(string))", _validate, _VALIDATES),
]
