"""Whether an applied custom resource has the types that its schema names.

Who owns what depends on which values are lists and which are maps. So this is checked before the merge, and long
before validation.
"""

from typing import Any

from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.patch import PatchError
from kubekit.apimachinery.pruning import INT_OR_STRING, property_of

_NUMBER = (int, float)
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": _NUMBER,
    "number": _NUMBER,
}


def require_shape(schema: Object, value: Any, path: str = "") -> None:
    """Raises PatchError."""
    wanted = schema.get("type", "")
    is_checked = value is not None and wanted in _PYTHON_TYPES and not schema.get(INT_OR_STRING)
    if is_checked and type(value) not in _PYTHON_TYPES[wanted]:
        raise PatchError(f"{path}: must be of type {wanted}")
    if type(value) is dict:
        for name, item in value.items():
            if inner := property_of(schema, name):
                require_shape(inner, item, f"{path}.{name}")
    elif type(value) is list and "items" in schema:
        for index, item in enumerate(value):
            require_shape(schema["items"], item, f"{path}[{index}]")
