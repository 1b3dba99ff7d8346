"""What ConfigMaps, Secrets and ServiceAccounts have in common."""

from kubekit.apimachinery.field_errors import Errors, forbidden
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.registry.strategy import Column, immutable_paths

MAX_BYTES = 2**20


def decoded_size(encoded: str | None) -> int:
    return len((encoded or "").rstrip("=")) * 3 // 4


def validate_update(new: Object, old: Object) -> Errors:
    yield from immutable_paths("type")(new, old)
    for name in ("immutable", "data", "binaryData") if old.get("immutable") else ():
        if new.get(name) != old.get(name):
            yield forbidden(name, "field is immutable when `immutable` is set")


def count_column(name: str, *fields: str) -> Column:
    return Column(name, lambda obj: sum(len(obj.get(field, ())) for field in fields))
