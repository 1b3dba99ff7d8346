"""Reviews: questions about a token or a permission, which are answered and never stored."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

from starlette.types import ASGIApp

from kubekit.api import resources
from kubekit.api.resource import Resource
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import BadRequest, Invalid, Unauthorized
from kubekit.apimachinery.field_errors import Errors, FieldError, invalid, required
from kubekit.apimachinery.objects import Object, clone
from kubekit.apiserver.endpoints.bodies import read_object, write_of
from kubekit.apiserver.endpoints.rendering import respond_with_value
from kubekit.apiserver.registry.metadata import drop_repeated_owners
from kubekit.apiserver.registry.strategy import Strategy
from kubekit.apiserver.request import Request, Target, User
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import items_of
from kubeling.validation.placement import check_requirement

# From the request and the review in it, the review's status.
Answer = Callable[[ControlPlane, Request, Object], Awaitable[Object]]

# What a client says of these is ignored.
_SERVERS_OWN = ("uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "selfLink")


async def _token(plane: ControlPlane, _: Request, review: Object) -> Object:
    spec = review["spec"]
    tokens = plane.access.tokens
    if not spec.get("token"):
        raise BadRequest("token is required for TokenReview in authentication")
    try:
        user, audiences = await tokens.review(spec["token"], spec.get("audiences") or tokens.own_audiences)
    except Unauthorized as refusal:
        return {"user": {}, "error": refusal.message}
    return {"authenticated": True, "user": user.info()} | ({"audiences": audiences} if audiences else {})


async def _own_identity(_: ControlPlane, request: Request, review: Object) -> Object:
    review["metadata"] = {"creationTimestamp": clock.timestamp()}
    return {"userInfo": request.user.info()}


async def _own_access(plane: ControlPlane, request: Request, review: Object) -> Object:
    _require_valid(review, _question_faults(review))
    return await _decide(plane, request.user, review["spec"])


async def _access(plane: ControlPlane, _: Request, review: Object) -> Object:
    spec = review["spec"]
    _require_valid(review, _question_faults(review))
    return await _decide(plane, User.from_info(spec | {"username": spec.get("user", "")}), spec)


async def _local_access(plane: ControlPlane, request: Request, review: Object) -> Object:
    namespace = request.target.namespace
    if review.setdefault("metadata", {}).setdefault("namespace", namespace) != namespace:
        raise BadRequest(
            "the namespace of the provided object does not match the namespace sent on the request"
        )
    return await _access(plane, request, review)


async def _own_rules(plane: ControlPlane, request: Request, review: Object) -> Object:
    if not (namespace := review["spec"].get("namespace")):
        raise BadRequest("no namespace on request")
    review.update(metadata={}, spec={})  # the answer does not repeat the question
    rules, doubts = plane.access.rules_of(request.user, namespace)
    return {
        "resourceRules": [rule for rule in rules if "resources" in rule],
        "nonResourceRules": [rule for rule in rules if "nonResourceURLs" in rule],
        "incomplete": bool(doubts),
    } | ({"evaluationError": doubts} if doubts else {})


def _question_faults(review: Object) -> Errors:
    spec = review["spec"]
    if "resourceAttributes" in spec and "nonResourceAttributes" in spec:
        yield invalid(
            "spec.nonResourceAttributes",
            spec["nonResourceAttributes"],
            "cannot be set together with resourceAttributes",
        )
    elif "resourceAttributes" not in spec and "nonResourceAttributes" not in spec:
        yield invalid(
            "spec.resourceAttributes",
            None,
            "exactly one of nonResourceAttributes or resourceAttributes must be specified",
        )
    is_local = review["kind"] == "LocalSubjectAccessReview"
    if review["metadata"].keys() - {"managedFields", *["namespace"] * is_local}:
        yield invalid("metadata", review["metadata"], "must be empty")
    if review["kind"] != "SelfSubjectAccessReview" and not spec.get("user") and not spec.get("groups"):
        yield invalid("spec.user", "", "at least one of user or group must be specified")
    if is_local and "nonResourceAttributes" in spec:
        yield invalid(
            "spec.nonResourceAttributes", spec["nonResourceAttributes"], "disallowed on this kind of request"
        )
    asked = spec.get("resourceAttributes")
    if is_local and asked is not None and asked.get("namespace") != review["metadata"]["namespace"]:
        yield invalid(
            "spec.resourceAttributes.namespace", asked.get("namespace", ""), "must match metadata.namespace"
        )
    for name in "fieldSelector", "labelSelector":
        if asked and name in asked:
            yield from _selector_faults(asked[name], f"spec.resourceAttributes.{name}")


def _selector_faults(selector: Object, path: str) -> Errors:
    if not selector:
        yield required(f"{path}.requirements", "a selector needs requirements or a rawSelector")
    elif len(selector) > 1:
        yield invalid(
            f"{path}.rawSelector", selector["rawSelector"], "may not be set together with requirements"
        )
    for requirement, where in items_of(selector, "requirements", path):
        # An operator of a later release is let through, and a field's name need not be a label's.
        for fault in check_requirement(requirement, where, any_values=path.endswith("fieldSelector")):
            is_field_name = (
                path.endswith("fieldSelector") and fault.path.endswith(".key") and requirement["key"]
            )
            if not is_field_name and not fault.path.endswith(".operator"):
                yield fault


def _require_valid(review: Object, faults: Iterable[FieldError]) -> None:
    if errors := list(faults):
        raise Invalid.of("authorization.k8s.io", review["kind"], "", errors)


async def _decide(plane: ControlPlane, user: User, spec: Object) -> Object:
    asked = spec.get("resourceAttributes") or spec.get("nonResourceAttributes", {})
    fields = "verb", "path", "group", "version", "resource", "subresource", "namespace", "name"
    target = Target(**{field: asked.get(field, "") for field in fields})
    target.field_selector = _selector_text(asked.get("fieldSelector", {}))
    allowed, reason = await plane.access.authorize(user, target)
    return {"allowed": allowed} | ({"reason": reason} if reason else {})


def _selector_text(selector: Object) -> str:
    """Only what narrows a request to one value matters to an authorizer."""
    return selector.get("rawSelector") or ",".join(
        f"{term.get('key')}={term['values'][0]}"
        for term in selector.get("requirements", ())
        if term.get("operator") == "In" and len(term.get("values", ())) == 1
    )


async def _serve(plane: ControlPlane, resource: Resource[Any], answer: Answer, request: Request) -> ASGIApp:
    type_name = f"{resource.group.partition('.')[0]}.v1.{resource.kind}"
    review = await read_object(request, type_name, resource.api_version)
    for key in _SERVERS_OWN:
        review["metadata"].pop(key, None)
    write = write_of(request, kind := plane.api.kind_of(resource))
    request.warnings += drop_repeated_owners(review["metadata"])
    plane.api.writer.ownership(kind, write, "Update").record_update(kind.blank, review)
    write.new = review
    await plane.api.admission.mutate(write)
    # Answering finds the faults, which come before a webhook's verdict. The webhook sees only the question.
    review = clone(write.new)
    review["status"] = await answer(plane, request, review)
    await plane.api.admission.validate(write)
    return await respond_with_value(request, review, 201)


def _strategies(plane: ControlPlane) -> Strategies:
    answers: dict[Resource[Any], Answer] = {
        resources.TOKEN_REVIEWS: _token,
        resources.SELF_SUBJECT_REVIEWS: _own_identity,
        resources.SELF_SUBJECT_ACCESS_REVIEWS: _own_access,
        resources.SUBJECT_ACCESS_REVIEWS: _access,
        resources.LOCAL_SUBJECT_ACCESS_REVIEWS: _local_access,
        resources.SELF_SUBJECT_RULES_REVIEWS: _own_rules,
    }
    return {
        kind: Strategy(handlers={"": partial(_serve, plane, kind, answer)})
        for kind, answer in answers.items()
    }


RULES = KindRules(_strategies)
