"""The expected verdicts are those of Kubernetes 1.34.3."""

import asyncio

import pytest

from kubekit.api.resources import CONFIG_MAPS, VALIDATING_ADMISSION_POLICY_BINDINGS
from kubekit.api.resources import VALIDATING_ADMISSION_POLICIES as POLICIES
from kubekit.apimachinery.errors import Invalid

pytestmark = pytest.mark.virtual_time

CHECK = "authorizer.group('').resource('pods').check('get').allowed()"


def policy(*validations, group="", resource="configmaps", **spec):
    rule = {"apiGroups": [group], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}
    listed = [each if isinstance(each, dict) else {"expression": each} for each in validations]
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": listed, **spec}
    return {"metadata": {"name": "x"}, "spec": spec}


def variables(**expressions):
    return [{"name": name, "expression": text} for name, text in expressions.items()]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (policy("object.immutable"), "validations[0].expression"),
        (policy("request.userInfo.name == ''"), "validations[0].expression"),
        (policy("variables.a + 1 == 1", variables=variables(a="'x'")), "validations[0].expression"),
        (policy("true", variables=variables(a="variables.b", b="true")), "variables[0].expression"),
        (
            policy({"expression": "true", "messageExpression": f"string({CHECK})"}),
            "validations[0].messageExpression",
        ),
        (
            policy("true", auditAnnotations=[{"key": "a", "valueExpression": "object.kind"}]),
            "auditAnnotations[0].valueExpression",
        ),
    ],
)
async def test_an_expression_of_the_wrong_type_is_refused(api, body, field):
    with pytest.raises(Invalid) as refusal:
        await api.create(POLICIES, body)
    assert [cause["field"] for cause in refusal.value.details["causes"]] == [f"spec.{field}"]


@pytest.mark.parametrize(
    ("body", "denial"),
    [
        (
            policy(
                "variables.a.orValue(1) == 1", variables=variables(a="object.?absent", unread="object.absent")
            ),
            "",
        ),
        (
            policy("variables.a == 1", variables=variables(a="object.absent")),
            'variable "a" fails to evaluate',
        ),
        (policy(f"{CHECK} && {CHECK}"), ""),
        (policy(f"{CHECK} && {CHECK} && {CHECK}"), "cost limit exceeded"),
        (policy(*[CHECK] * 28), ""),
        (policy(*[CHECK] * 29), "running out of cost budget"),
        (policy("true", paramKind={"apiVersion": "v1", "kind": "Nothing"}), "failed to find resource"),
    ],
)
async def test_a_policy_runs_within_upstreams_limits(api, body, denial):
    await api.create(POLICIES, body)
    binding = {"metadata": {"name": "x"}, "spec": {"policyName": "x", "validationActions": ["Deny"]}}
    await api.create(VALIDATING_ADMISSION_POLICY_BINDINGS, binding)
    creation = api.create(CONFIG_MAPS, {"metadata": {"namespace": "ns", "name": "a"}})
    if denial:
        with pytest.raises(Invalid, match=denial):
            await creation
    else:
        assert (await creation)["metadata"]["name"] == "a"


async def test_the_status_warns_of_what_does_not_fit_the_matched_kind(api):
    faulty = {"expression": "object.spec.replicas > '1'", "messageExpression": "'a' + object.spec.maxRetries"}
    await api.create(
        POLICIES, policy("object.spec.replicas > 1", faulty, group="apps", resource="deployments")
    )
    await asyncio.sleep(1)
    status = (await api.get(POLICIES, "", "x"))["status"]
    assert status["observedGeneration"] == 1
    first_lines = {
        each["fieldRef"]: each["warning"].split("\n")[0]
        for each in status["typeChecking"]["expressionWarnings"]
    }
    subject = "apps/v1, Kind=Deployment: ERROR: <input>"
    assert first_lines == {
        "spec.validations[1].expression": (
            f"{subject}:1:22: found no matching overload for '_>_' applied to '(int, string)'"
        ),
        "spec.validations[1].messageExpression": f"{subject}:1:18: undefined field 'maxRetries'",
    }

    await api.patch(POLICIES, "", "x", {"spec": {"validations": [{"expression": "true"}]}})
    await asyncio.sleep(1)
    assert (await api.get(POLICIES, "", "x"))["status"] == {"observedGeneration": 2, "typeChecking": {}}
