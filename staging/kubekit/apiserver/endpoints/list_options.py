"""The query parameters of list, watch and deletecollection."""

from kubekit.apimachinery.errors import BadRequest, Invalid
from kubekit.apimachinery.field_errors import Errors, forbidden, unsupported
from kubekit.apimachinery.selectors import Requirement, Selector, parse_field_selector, parse_label_selector
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.request import Request
from kubekit.apiserver.storage.filter import Filter

_MATCH = "resourceVersionMatch"
_ALWAYS_SELECTABLE = ("metadata.name", "metadata.namespace")


def filter_of(request: Request, kind: Kind) -> Filter:
    _check_combination(request)
    try:
        labels = parse_label_selector(request.query.get("labelSelector", ""))
        fields = parse_field_selector(request.query.get("fieldSelector", ""))
    except ValueError as error:
        raise BadRequest(str(error)) from None
    renamed = kind.strategy.conversion.field_names if kind.strategy.conversion else {}
    for key, _, _ in fields.requirements:
        is_known = key in _ALWAYS_SELECTABLE or key in kind.strategy.selectable or key in renamed
        if not is_known or (key == "metadata.namespace" and not kind.strategy.selects_by_namespace):
            raise BadRequest(f"field label not supported: {key}")
    if renamed:
        fields = Selector(tuple(r._replace(key=renamed.get(r.key, r.key)) for r in fields.requirements))
    target = request.target
    if target.name and fields.exact("metadata.name") != target.name:
        fields = Selector((Requirement("metadata.name", "In", (target.name,)), *fields.requirements))
    namespace = target.namespace if kind.resource.namespaced else ""
    if kind.strategy.conversion and kind.strategy.conversion.selects_late:
        early = tuple(each for each in fields.requirements if each.key in _ALWAYS_SELECTABLE)
        late = tuple(each for each in fields.requirements if each.key not in _ALWAYS_SELECTABLE)
        return Filter(namespace, labels, Selector(early), Selector(late))
    return Filter(namespace, labels, fields)


def version_of(request: Request) -> int | None:
    version = request.number("resourceVersion")
    if version is not None and version < 0:
        raise BadRequest("the parameter resourceVersion must not be negative")
    return version


def _check_combination(request: Request) -> None:
    """Refuses the combinations that have no meaning."""
    if errors := list(_watch_faults(request) if request.target.verb == "watch" else _list_faults(request)):
        raise Invalid.of("meta.k8s.io", "ListOptions", "", errors)
    if request.query.get("continue") and version_of(request):
        raise BadRequest("specifying resource version is not allowed when using continue")


def _list_faults(request: Request) -> Errors:
    if "sendInitialEvents" in request.query:
        yield forbidden("sendInitialEvents", "sendInitialEvents is forbidden for list")
    if not (match := request.query.get(_MATCH)):
        return
    if match not in ("Exact", "NotOlderThan"):
        yield unsupported(_MATCH, match, ["Exact", "NotOlderThan", ""])
    if version_of(request) is None or request.query.get("continue"):
        yield forbidden(_MATCH, "needs a resourceVersion, and cannot go with continue")
    elif match == "Exact" and version_of(request) == 0:
        yield forbidden(_MATCH, 'resourceVersionMatch "exact" is forbidden for resourceVersion "0"')


def _watch_faults(request: Request) -> Errors:
    match = request.query.get(_MATCH)
    if "sendInitialEvents" in request.query and match != "NotOlderThan":
        yield forbidden(_MATCH, "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan")
    elif match and "sendInitialEvents" not in request.query:
        yield forbidden(
            _MATCH, "resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided"
        )
