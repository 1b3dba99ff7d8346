"""What `kubectl explain` says about each built-in type and field.

The texts are in `descriptions/`, one file for each package of the schema table. Under a type's name, the key `.`
describes the type itself, and the other keys its fields. `common.yaml` has the fields that mean the same in many types.
A file is read when a client first asks for a document that needs it.
"""

from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from kubekit.apimachinery import yaml_codec

FOLDER = Path(__file__).with_name("descriptions")


def of_type(type_name: str) -> str:
    """`type_name` is as in the schema table, such as `core.v1.Pod`. Returns "" if nobody has described it."""
    package, _, name = type_name.rpartition(".")
    if own := texts_in(package).get(name, {}).get("."):
        return own
    return of_list(name.removesuffix("List")) if name.endswith("List") else ""


def of_list(kind: str) -> str:
    return f"The answer to a request that lists {kind} objects."


def of_field(type_name: str, field: str) -> str:
    package, _, name = type_name.rpartition(".")
    if own := texts_in(package).get(name, {}).get(field):
        return own
    for pattern, texts in texts_in("common").items():
        if field in texts and fnmatchcase(name, pattern):
            return texts[field]
    return ""


@cache
def texts_in(package: str) -> dict[str, dict[str, str]]:
    path = FOLDER / f"{package}.yaml"
    return dict(yaml_codec.load_file(path)) if path.exists() else {}
