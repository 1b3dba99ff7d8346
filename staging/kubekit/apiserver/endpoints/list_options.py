"""The query parameters of list, watch and deletecollection."""

from kubekit.apimachinery.errors import BadRequest
from kubekit.apimachinery.selectors import Requirement, Selector, parse_field_selector, parse_label_selector
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.request import Request
from kubekit.apiserver.storage.collection import Filter

_ALWAYS_SELECTABLE = ("metadata.name", "metadata.namespace")


def filter_of(request: Request, kind: Kind) -> Filter:
    try:
        labels = parse_label_selector(request.query.get("labelSelector", ""))
        fields = parse_field_selector(request.query.get("fieldSelector", ""))
    except ValueError as error:
        raise BadRequest(str(error)) from None
    renamed = kind.strategy.conversion.field_names if kind.strategy.conversion else {}
    for key, _, _ in fields.requirements:
        if not (key in _ALWAYS_SELECTABLE or key in kind.strategy.selectable or key in renamed):
            raise BadRequest(f"field label not supported: {key}")
    if renamed:
        fields = Selector(tuple(r._replace(key=renamed.get(r.key, r.key)) for r in fields.requirements))
    target = request.target
    if target.name and fields.exact("metadata.name") != target.name:
        fields = Selector((Requirement("metadata.name", "In", (target.name,)), *fields.requirements))
    return Filter(target.namespace if kind.resource.namespaced else "", labels, fields)


def version_of(request: Request) -> int | None:
    version = request.number("resourceVersion")
    if version is not None and version < 0:
        raise BadRequest("the parameter resourceVersion must not be negative")
    return version
