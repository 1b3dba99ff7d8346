"""JSON patch (RFC 6902), with limits: a few `copy` operations could otherwise fill the memory."""

from typing import Any

import jsonpatch
import jsonpointer
import orjson

from kubekit.apimachinery.objects import clone
from kubekit.apimachinery.patch import PatchDoesNotApply, PatchError, PatchTooLarge

MAX_OPERATIONS = 10_000
MAX_COPIED_BYTES = 3 * 2**20


def apply_json_patch(target: Any, operations: Any) -> Any:
    if not isinstance(operations, list) or not all(isinstance(operation, dict) for operation in operations):
        raise PatchError("a JSON patch must be a list of operations")
    if len(operations) > MAX_OPERATIONS:
        raise PatchTooLarge(f"a JSON patch may have {MAX_OPERATIONS} operations, not {len(operations)}")
    result = clone(target)
    copied = 0
    for index, operation in enumerate(clone(operations)):
        try:
            if operation.get("op") == "copy":
                copied += len(orjson.dumps(jsonpointer.resolve_pointer(result, operation["from"])))
                if copied > MAX_COPIED_BYTES:
                    raise PatchTooLarge(f"a JSON patch may copy at most {MAX_COPIED_BYTES} bytes")
            # Unlike the RFC, upstream takes an absent key for null, and clients rely on it.
            if operation.get("op") in ("replace", "test") and _is_absent_key(result, operation["path"]):
                if operation["op"] == "replace":
                    operation["op"] = "add"
                elif operation["value"] is None:
                    continue
            result = jsonpatch.JsonPatch([operation]).apply(result, in_place=True)
        except (
            jsonpatch.JsonPatchException,
            jsonpointer.JsonPointerException,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            # The library's own message would quote the object, which may be a Secret.
            why = (
                "the test failed" if isinstance(error, jsonpatch.JsonPatchTestFailed) else "it does not apply"
            )
            what = f"{operation.get('op')} {operation.get('path')}"[:200]
            raise PatchDoesNotApply(f"operation {index} of the JSON patch ({what}): {why}") from None
    return result


def _is_absent_key(document: Any, path: str) -> bool:
    parent, key = jsonpointer.JsonPointer(path).to_last(document)
    return key is not None and isinstance(parent, dict) and key not in parent
