"""ValidatingAdmissionPolicy: CEL expressions judge a write, once for each binding and each of its parameters."""

from collections.abc import AsyncIterator
from typing import Any, NamedTuple

import orjson

from kubekit.api.resources import VALIDATING_ADMISSION_POLICIES, VALIDATING_ADMISSION_POLICY_BINDINGS
from kubekit.apimachinery.errors import StatusError
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.selectors import Selector
from kubekit.apiserver.admission import Plugin, Write
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.storage.collection import Filter
from kubekit.cel.expressions import CelError
from kubeling.controlplane.admission.conditions import Evaluation
from kubeling.controlplane.admission.reviews import Review, is_exempt
from kubeling.controlplane.context import ControlPlane

CODES = {"Forbidden": 403, "Invalid": 422, "RequestEntityTooLarge": 413}
_AUDIT_KEY = "validation.policy.admission.k8s.io/validation_failure"
_LONGEST_ANNOTATION = 10 * 1024


class _Failure(NamedTuple):
    message: str
    reason: str = "Invalid"
    position: int = 0


class _Misconfigured(Exception):
    pass


def plugin(plane: ControlPlane) -> Plugin:
    api = plane.api
    policies: Any = api.mirror(VALIDATING_ADMISSION_POLICIES)
    bindings: Any = api.mirror(VALIDATING_ADMISSION_POLICY_BINDINGS)

    async def validate(write: Write) -> None:
        for binding in bindings.all():
            policy = policies.get("", binding["spec"]["policyName"])
            if not policy or is_exempt(write):
                continue
            review = await _match(api, write, policy["spec"]["matchConstraints"])
            if review and await _match(api, write, binding["spec"].get("matchResources", {})):
                async for failure in _failures(review, policy, binding["spec"]):
                    _act(write, binding, failure)

    return Plugin(validate=validate)


async def _match(api: Api, write: Write, wanted: Object) -> Review | None:
    match_policy = wanted.get("matchPolicy", "Equivalent")
    everything = {key: ["*"] for key in ("operations", "apiGroups", "apiVersions")} | {"resources": ["*/*"]}
    review = Review.matching(api, write, wanted.get("resourceRules", [everything]), match_policy)
    if not review or Review.matching(api, write, wanted.get("excludeResourceRules", ()), match_policy):
        return None
    return review if await review.is_selected_by(wanted) else None


async def _failures(review: Review, policy: Object, binding: Object) -> AsyncIterator[_Failure]:
    spec = policy["spec"]
    try:
        each_params = await _parameters(review, spec.get("paramKind"), binding.get("paramRef"))
    except _Misconfigured as error:
        if spec["failurePolicy"] == "Fail":
            yield _Failure(f"failed to configure binding: {error}", position=-1)
        return
    request = await review.request()
    namespace = await review.namespace()
    for params in each_params:
        evaluation = Evaluation(review, request, {"params": params, "namespaceObject": namespace})
        await evaluation.define(spec.get("variables", ()))
        try:
            if await evaluation.all_hold(spec.get("matchConditions", ())):
                async for failure in _validations(evaluation, spec):
                    yield failure
                await _annotate(evaluation, policy, review.write)
        except CelError as error:
            if spec["failurePolicy"] == "Fail":
                yield _Failure(str(error))


async def _validations(evaluation: Evaluation, spec: Object) -> AsyncIterator[_Failure]:
    for position, validation in enumerate(spec.get("validations", ())):
        text = validation["expression"]
        try:
            if not await evaluation.holds(text):
                message = (
                    await evaluation.message(validation.get("messageExpression"))
                    or validation.get("message", "").strip()
                )
                yield _Failure(
                    message or f"failed expression: {text.strip()}",
                    validation.get("reason", "Invalid"),
                    position,
                )
        except CelError as error:
            if spec["failurePolicy"] == "Fail":
                yield _Failure(str(error), position=position)


async def _annotate(evaluation: Evaluation, policy: Object, write: Write) -> None:
    for annotation in policy["spec"].get("auditAnnotations", ()):
        if value := await evaluation.value(annotation["valueExpression"]):
            write.annotations[f"{policy['metadata']['name']}/{annotation['key']}"] = str(value)[
                :_LONGEST_ANNOTATION
            ]


async def _parameters(review: Review, wanted: Object | None, reference: Object | None) -> list[Any]:
    if not wanted or not reference:
        return [None]
    api = review.api
    identity = (wanted["apiVersion"], wanted["kind"])
    kind = next(
        (k for k in api.kinds.values() if (k.resource.api_version, k.resource.kind) == identity), None
    )
    if kind is None:
        raise _Misconfigured(
            "failed to find resource referenced by paramKind: '{}, Kind={}'".format(*identity)
        )
    namespace = reference.get("namespace", review.write.namespace if kind.resource.namespaced else "")
    if kind.resource.namespaced != bool(namespace):
        raise _Misconfigured(
            "paramRef needs a namespace for a namespaced paramKind, and must have none for others"
        )
    collection = api.cache.collection(kind.collection)
    if "name" in reference:
        entries = list(filter(None, [collection.get(namespace, reference["name"])]))
    else:
        entries = collection.select(Filter(namespace, Selector.from_api(reference["selector"])))
    if not entries and reference["parameterNotFoundAction"] == "Deny":
        raise _Misconfigured("no params found for policy binding with `Deny` parameterNotFoundAction")
    return await kind.objects_of(entries)


def _act(write: Write, binding: Object, failure: _Failure) -> None:
    policy = binding["spec"]["policyName"]
    name = binding["metadata"]["name"]
    actions = binding["spec"]["validationActions"] if failure.position >= 0 else ["Deny"]
    subject = f"ValidatingAdmissionPolicy '{policy}' with binding '{name}'"
    if "Audit" in actions:
        record = {
            "message": failure.message,
            "policy": policy,
            "binding": name,
            "expressionIndex": failure.position,
        }
        write.annotations.setdefault(
            _AUDIT_KEY, orjson.dumps([record | {"validationActions": actions}]).decode()
        )
    if "Warn" in actions:
        write.warnings.append(f"Validation failed for {subject}: {failure.message}")
    if "Deny" in actions:
        why = f"{subject} denied request: {failure.message}"
        status = write.refusal(why, causes=[{"message": why}]).status()
        raise StatusError.from_status(status | {"reason": failure.reason, "code": CODES[failure.reason]})
