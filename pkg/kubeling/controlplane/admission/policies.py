"""ValidatingAdmissionPolicy: CEL expressions judge a write, in the place of a webhook.

A policy says what must hold. A binding says where, with which parameter objects, and what a failure leads to: a
denial, a warning or a note in the audit log. So a policy is evaluated once for each binding and each of its parameters.
`policy_expressions` does that part.
"""

from typing import Any

import orjson

from kubekit.api.resources import (
    NAMESPACES,
    VALIDATING_ADMISSION_POLICIES,
    VALIDATING_ADMISSION_POLICY_BINDINGS,
)
from kubekit.apimachinery.errors import StatusError
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.selectors import Selector
from kubekit.apiserver.admission import Plugin, Write
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.storage.filter import Filter
from kubeling.controlplane.admission.conditions import evaluate
from kubeling.controlplane.admission.policy_expressions import Failure, Policy, Verdict
from kubeling.controlplane.admission.policy_status import PolicyStatus
from kubeling.controlplane.admission.reviews import Review, is_hidden_from_policies
from kubeling.controlplane.context import ControlPlane

CODES = {"Forbidden": 403, "Invalid": 422, "RequestEntityTooLarge": 413}
_AUDIT_KEY = "validation.policy.admission.k8s.io/validation_failure"


class _Misconfigured(Exception):
    pass


def plugin(plane: ControlPlane) -> Plugin:
    api = plane.api
    bindings: Any = api.mirror(VALIDATING_ADMISSION_POLICY_BINDINGS)
    # By name.
    policies: dict[str, Policy] = {}

    def keep_up(old: Any, new: Any) -> None:
        if new:
            policies[new["metadata"]["name"]] = Policy(new["spec"])
        else:
            del policies[old["metadata"]["name"]]

    async def validate(write: Write) -> None:
        # Every binding is heard, since even a denied request gets the others' warnings.
        denials = []
        for binding in bindings.all():
            policy = policies.get(binding["spec"]["policyName"])
            if policy and not is_hidden_from_policies(write):
                for verdict in await _verdicts(api, write, policy, binding["spec"]):
                    denials += _act(write, binding, verdict)
        if denials:
            raise StatusError.from_status(denials[0])

    api.mirror(VALIDATING_ADMISSION_POLICIES).on_change(keep_up)
    plane.jobs.append(PolicyStatus(api).run)
    return Plugin(validate=validate)


async def _match(api: Api, write: Write, wanted: Object) -> Review | None:
    match_policy = wanted.get("matchPolicy", "Equivalent")
    everything = {key: ["*"] for key in ("operations", "apiGroups", "apiVersions")} | {"resources": ["*/*"]}
    review = Review.matching(api, write, wanted.get("resourceRules", [everything]), match_policy)
    if not review or Review.matching(api, write, wanted.get("excludeResourceRules", ()), match_policy):
        return None
    return review if await review.is_selected_by(wanted) else None


async def _verdicts(api: Api, write: Write, policy: Policy, binding: Object) -> list[Verdict]:
    """One for each of the binding's parameters; none if it does not match the write."""
    review = await _match(api, write, policy.spec["matchConstraints"])
    if not review or not await _match(api, write, binding.get("matchResources", {})):
        return []
    try:
        each_params = await _parameters(review, policy.spec.get("paramKind"), binding.get("paramRef"))
    except _Misconfigured as error:
        failure = Failure(f"failed to configure binding: {error}", always_denies=True)
        return [Verdict([failure])] if policy.spec["failurePolicy"] == "Fail" else []
    request = await review.request()
    namespace = None if write.resource == NAMESPACES else await review.namespace()
    return [await _judge(review, request, policy, params, namespace) for params in each_params]


async def _judge(review: Review, request: Object, policy: Policy, params: Any, namespace: Any) -> Verdict:
    return await evaluate(
        review, request, lambda values: policy.judge(values | {"params": params}, namespace)
    )


async def _parameters(review: Review, wanted: Object | None, reference: Object | None) -> list[Any]:
    if not wanted:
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
    if not reference:
        return [None]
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


def _act(write: Write, binding: Object, verdict: Verdict) -> list[Object]:
    """Adds warnings and audit annotations. Returns the status of its first denial, if it has one."""
    policy = binding["spec"]["policyName"]
    name = binding["metadata"]["name"]
    actions = binding["spec"]["validationActions"]
    subject = f"ValidatingAdmissionPolicy '{policy}' with binding '{name}'"
    write.annotations.update({f"{policy}/{key}": value for key, value in verdict.annotations.items()})
    ordinary = [failure for failure in verdict.failures if not failure.always_denies]
    if "Audit" in actions and ordinary:
        record = {
            "message": ordinary[0].message,
            "policy": policy,
            "binding": name,
            "expressionIndex": ordinary[0].position,
            "validationActions": actions,
        }
        write.annotations.setdefault(_AUDIT_KEY, orjson.dumps([record]).decode())
    if "Warn" in actions:
        write.warnings += [f"Validation failed for {subject}: {failure.message}" for failure in ordinary]
    denying = [failure for failure in verdict.failures if failure.always_denies or "Deny" in actions]
    if not denying:
        return []
    why = f"{subject} denied request: {denying[0].message}"
    status = write.refusal(why, causes=[{"message": why}]).status()
    return [status | {"reason": denying[0].reason, "code": CODES[denying[0].reason]}]
