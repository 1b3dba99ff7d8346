"""The body of a PATCH, as a function from the stored object to the wanted one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import orjson

from kubekit.api.schema import Schema
from kubekit.apimachinery.costly import HEAVY, attempt, compute, weight_of
from kubekit.apimachinery.errors import BadRequest, Invalid, RequestEntityTooLarge, Unclassified
from kubekit.apimachinery.field_errors import forbidden, invalid
from kubekit.apimachinery.objects import Object, dig
from kubekit.apimachinery.patch import PatchDoesNotApply, PatchDoesNotMerge, PatchError, PatchTooLarge
from kubekit.apimachinery.patch.json_patch import apply_json_patch
from kubekit.apimachinery.patch.merge import apply_merge_patch
from kubekit.apimachinery.patch.strategic import apply_strategic_patch
from kubekit.apiserver.endpoints import field_validation
from kubekit.apiserver.endpoints.bodies import APPLY, media_type, unsupported_media_type
from kubekit.apiserver.registry.writes import Edit
from kubekit.apiserver.request import Request


def patch_formats(schema: Schema) -> dict[str, Callable[[Any, Any], Any]]:
    formats: dict[str, Callable[[Any, Any], Any]] = {
        "application/json-patch+json": apply_json_patch,
        "application/merge-patch+json": apply_merge_patch,
    }
    if schema.kind != "custom":
        formats["application/strategic-merge-patch+json"] = partial(apply_strategic_patch, schema)
    return formats


async def read_patch(
    request: Request, schema: Schema, decode: Callable[[Any, Object], Object], weight: int = 0
) -> Edit:
    """`decode` is given the result of the patch, and the stored object. `weight` is that of `decode` by itself."""
    formats = patch_formats(schema)
    apply = formats.get(media_type(request))
    if apply is None:
        raise unsupported_media_type(*formats, APPLY)
    if "force" in request.query:
        raise Invalid.of(
            "meta.k8s.io",
            "PatchOptions",
            "",
            [forbidden("force", "may not be specified for non-apply patch")],
        )
    body = await request.body()
    try:
        patch = request.content = await compute(len(body), field_validation.load_json, request, body)
    except ValueError as error:
        raise BadRequest(f"the patch cannot be read as JSON: {error}") from None

    if not isinstance(patch, dict) and apply is apply_merge_patch:
        raise BadRequest("a merge patch must be an object")

    if isinstance(patch, list) and apply is apply_json_patch:
        await compute(len(body), field_validation.note_flaws_of_json_patch, request, patch)

    # Each copy can double the object.
    copies = isinstance(patch, list) and any(dig(operation, "op") == "copy" for operation in patch[:HEAVY])
    weight += HEAVY if copies else len(body)

    def patched(old: Object) -> Object:
        try:
            return decode(apply(old, patch), old)
        except BadRequest as error:
            raise Invalid.of("", "", "", [invalid("patch", "", error.message)]) from None
        except PatchTooLarge as error:
            raise RequestEntityTooLarge(str(error)) from None
        except PatchDoesNotApply as error:
            raise Invalid(str(error)) from None
        except PatchDoesNotMerge as error:
            raise Unclassified(str(error)) from None
        except PatchError as error:
            raise BadRequest(str(error)) from None
        except (RecursionError, orjson.JSONEncodeError):
            raise BadRequest("the patch is nested too deeply") from None

    async def edit(old: Object) -> Object:
        return await attempt(weight + weight_of(old), patched, old)

    return edit
