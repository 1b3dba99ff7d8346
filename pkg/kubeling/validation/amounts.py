"""Resources and their amounts, as in a container's requests and limits."""

import contextlib
from collections.abc import Iterator, Mapping

from kubekit.api.core_v1 import ResourceRequirements
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apimachinery.quantity import Quantity
from kubeling.validation.common import Form, holds

HUGE_PAGES = "hugepages-"
COMPUTE = ("cpu", "memory", "ephemeral-storage")
COUNTED = (
    *("pods", "services", "services.nodeports", "services.loadbalancers", "replicationcontrollers"),
    *("resourcequotas", "secrets", "configmaps", "persistentvolumeclaims"),
)
OF_QUOTAS = (
    *COMPUTE,
    *COUNTED,
    *(f"{side}.{name}" for side in ("requests", "limits") for name in COMPUTE),
    "requests.storage",
)


def is_extended(name: str) -> bool:
    """Such as example.com/gpu. These come in whole pieces, and are never overcommitted."""
    if _is_native(name) or name.startswith("requests."):
        return False
    return not names.qualified_name(f"requests.{name}")


def can_overcommit(name: str) -> bool:
    """Whether a request may be lower than its limit."""
    return _is_native(name) and not name.startswith(HUGE_PAGES)


def _is_native(name: str) -> bool:
    return "/" not in name or "kubernetes.io/" in name


def container_resource(name: str) -> str | None:
    if name in COMPUTE:
        return None
    known = name.startswith(HUGE_PAGES) if "/" not in name else _is_native(name) or is_extended(name)
    return names.qualified_name(name) or (None if known else "must be a standard resource for containers")


def quota_resource(name: str) -> str | None:
    known = "/" in name or name in OF_QUOTAS or name.removeprefix("requests.").startswith(HUGE_PAGES)
    return names.qualified_name(name) or (None if known else "must be a standard resource for quota")


def any_resource(name: str) -> str | None:
    return None if name == "storage" else quota_resource(name)


def non_negative_amount(text: str) -> str | None:
    return "must be greater than or equal to 0" if Quantity.parse(text).nanos < 0 else None


def positive_amount(text: str) -> str | None:
    return "must be greater than 0" if Quantity.parse(text).nanos <= 0 else None


def is_fraction(text: str) -> bool:
    return Quantity.parse(text).millis % 1000 != 0


def check_amount(name: str, text: str, path: str) -> Errors:
    yield from holds(non_negative_amount, text, path)
    if is_fraction(text) and (name in COUNTED or is_extended(name)):
        yield invalid(path, text, "must be an integer")


def check_amounts(amounts: Mapping[str, str], path: str, form: Form) -> Errors:
    for name, text in amounts.items():
        yield from holds(form, name, f"{path}[{name}]")
        yield from check_amount(name, text, f"{path}[{name}]")


def check_requirements(resources: ResourceRequirements, path: str, form: Form = container_resource) -> Errors:
    if not resources:
        return
    limits = resources.get("limits", {})
    requests = resources.get("requests", {})
    for side, amounts in ("limits", limits), ("requests", requests):
        yield from check_amounts(amounts, f"{path}.{side}", form)
        for name, text in amounts.items():
            if name.startswith(HUGE_PAGES) and not _is_whole_pages(name, text):
                yield invalid(f"{path}.{side}[{name}]", text, "must be a whole number of pages of this size")
    asked = limits.keys() | requests.keys()
    if not asked & {"cpu", "memory"} and any(name.startswith(HUGE_PAGES) for name in asked):
        yield forbidden(path, "HugePages require cpu or memory")
    for name, request in requests.items():
        exact = not can_overcommit(name)
        limit = limits.get(name)
        if limit is None:
            if exact:
                yield required(f"{path}.limits", f"{name} cannot be overcommitted, so it needs a limit")
        elif exact and Quantity.parse(request) != Quantity.parse(limit):
            yield invalid(f"{path}.requests", request, f"must be equal to {name} limit of {limit}")
        elif Quantity.parse(request) > Quantity.parse(limit):
            yield invalid(
                f"{path}.requests", request, f"must be less than or equal to {name} limit of {limit}"
            )


def _is_whole_pages(name: str, text: str) -> bool:
    with contextlib.suppress(ValueError):
        size = Quantity.parse(name.removeprefix(HUGE_PAGES))
        return size.nanos > 0 and size.millis % 1000 == 0 and Quantity.parse(text).value % size.value == 0
    return False


def byte_warnings(amounts: Mapping[str, str], path: str, *resources: str) -> Iterator[str]:
    """`100m` of memory is a tenth of a byte, and 1.2Gi no whole number of them."""
    for name in resources:
        if name in amounts and is_fraction(amounts[name]):
            yield f'{path}[{name}]: "{amounts[name]}" has a fraction of a byte'
