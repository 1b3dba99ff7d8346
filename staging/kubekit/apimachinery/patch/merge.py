"""JSON merge patch (RFC 7386)."""

from typing import Any

from kubekit.apimachinery.objects import AnyObject, Object


def apply_merge_patch(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = apply_merge_patch(result.get(key), value)
    return result


def merge_patch_between(old: AnyObject, new: AnyObject) -> Object:
    """The patch that turns `old` into `new`; empty when they are the same."""
    patch: Object = {key: None for key, value in old.items() if key not in new and value is not None}
    for key, value in new.items():
        before = old.get(key)
        if isinstance(value, dict) and isinstance(before, dict):
            if nested := merge_patch_between(before, value):
                patch[key] = nested
        elif value != before:
            patch[key] = value
    return patch
