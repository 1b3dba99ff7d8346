"""Reads a request's method and path into a `Target`: the verb, and the object that it is aimed at.

This happens once for each request. The authorizer, admission, the audit log and the handler all work
from the result, and none of them looks at the path again. If two of them read it differently, a user
could be allowed to do one thing and then do another. Upstream calls the result RequestInfo.

A resource path is `/api/VERSION` or `/apis/GROUP/VERSION`, and then

    [watch/ or proxy/] [namespaces/NAMESPACE/] RESOURCE [/NAME [/SUBRESOURCE [/REST...]]]

Every other path, such as `/version` or `/apis/apps/v1`, is a non-resource URL.
"""

import re
from urllib.parse import quote

from kubekit.apimachinery.errors import BadRequest
from kubekit.apimachinery.selectors import parse_field_selector
from kubekit.apiserver.request import VERBS, Request, Target

# The characters that may stand in a URL as they are. With "%" among them, escapes stay escapes.
_KEPT_IN_URL = "/%:@!$&'()*+,;=?[]"
_SLASH = re.compile(r"/|%2[fF]")
_SUBRESOURCES_OF_A_NAMESPACE = ("status", "finalize")


def read_api_path(request: Request) -> Target:
    """Raises BadRequest for a path that two servers could understand differently."""
    path = request.target.path
    segments = path.split("/")[1:]
    if "." in segments or ".." in segments:
        raise BadRequest("the path has a . or .. segment")
    match segments:
        case ["api", version, *parts] if parts:
            group = ""
        case ["apis", group, version, *parts] if parts and group:
            pass
        case _:
            return _non_resource_target(request, segments)

    target = Target(VERBS.get(request.method, ""), path, group, version)
    older_verb = parts.pop(0) if parts[0] in ("watch", "proxy") and len(parts) > 1 else ""
    parts = _take_namespace(target, parts)
    if older_verb == "proxy" and not group and len(parts) > 1:
        parts = [*parts[:2], "proxy", *parts[2:]]  # the same request, in today's spelling
    elif older_verb == "proxy":
        target.verb = "proxy"  # which no handler has
    elif older_verb == "watch":
        target.verb = "watch" if request.method == "GET" else ""

    if not version or not all(parts[:3]):
        raise BadRequest("the path has an empty segment")
    target.resource, target.name, target.subresource = [*parts, "", ""][:3]
    target.rest = tuple(parts[3:])
    if not target.name:
        _aim_at_collection(request, target)
    return target


def split_escaped_path(request: Request) -> tuple[str, str]:
    """For a request that is passed on: the path up to the subresource, and the rest, both fit for a URL.

    The first is written anew from what was authorized. The rest is the other server's business, and keeps
    the caller's own escapes and its final slash.
    """
    target = request.target
    segments = target.path.split("/")
    own = segments[: len(segments) - len(target.rest)]
    typed = quote(request.scope["raw_path"], safe=_KEPT_IN_URL)
    _, *after_own = _SLASH.split(_without_leading_slashes(typed), maxsplit=len(own) - 1)
    rest = f"/{after_own[-1]}" if len(after_own) == len(own) - 1 else ""
    return quote("/".join(own), safe="/:@"), rest


def query_of(request: Request) -> str:
    """The query as the caller wrote it, fit for a URL and with its question mark, or ""."""
    query = quote(request.scope["query_string"], safe=_KEPT_IN_URL)
    return f"?{query}" if query else ""


def _without_leading_slashes(typed: str) -> str:
    return re.sub(f"^({_SLASH.pattern})+", "", typed)


def _non_resource_target(request: Request, segments: list[str]) -> Target:
    """Discovery and OpenAPI paths name a group and a version, by which an aggregated server is chosen."""
    target = request.target
    if not target.path.isprintable():  # a router would take "/metrics\n" for "/metrics"
        raise BadRequest("the path has a control character")
    match segments:
        case ["apis", group, version] | ["openapi", "v3", "apis", group, version]:
            return Target(target.verb, target.path, group, version)
    return target


def _take_namespace(target: Target, parts: list[str]) -> list[str]:
    """Notes the namespace in the target, and returns the parts from the resource on."""
    if parts[0] != "namespaces" or len(parts) == 1:
        return parts
    # A Namespace counts as being inside itself, so that a role there can grant reading it.
    target.namespace = parts[1]
    if not target.namespace:
        raise BadRequest("the path has an empty segment")
    if len(parts) == 2 or parts[2] in _SUBRESOURCES_OF_A_NAMESPACE:
        return parts
    target.below_namespace = True
    return parts[2:]


def _aim_at_collection(request: Request, target: Target) -> None:
    if target.verb == "delete":
        target.verb = "deletecollection"
    elif target.verb == "get":
        target.verb = "watch" if request.switch("watch") else "list"
    target.field_selector = request.query.get("fieldSelector", "")
    if target.field_selector and target.verb in ("list", "watch"):
        try:
            # A list of one name needs only the right to that name.
            target.name = parse_field_selector(target.field_selector).exact("metadata.name") or ""
        except ValueError as error:
            raise BadRequest(str(error)) from None
