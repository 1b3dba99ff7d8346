"""Webhooks and policies."""

import pytest

from conformance_tests.manifests import TEXT, definition, manifest, pod, struct, version, workload
from conformance_tests.space import eventually, names_of, refusal

covers = pytest.mark.covers
GROUP = "admissionregistration.k8s.io/v1"
VALIDATING = f"{GROUP}/ValidatingWebhookConfiguration"
MUTATING = f"{GROUP}/MutatingWebhookConfiguration"
JSON_PATCH = "application/json-patch+json"


def rule(*resources, operations=("*",)):
    return {
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "resources": list(resources),
        "operations": list(operations),
    }


def in_namespace(ns):
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.namespace}}}


def configuration(ns, typed, hook, *resources, name="", **fields):
    """It is always asked about ConfigMaps too, by which a test can tell when it has come into force."""
    webhook = {"name": "test.example.com", "clientConfig": hook, "rules": [rule("configmaps", *resources)]}
    webhook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"], **in_namespace(ns), **fields}
    return manifest(typed, name or ns.namespace, {"test": ns.namespace}, webhooks=[webhook])


def wishing(ns, wish, obj=None):
    obj = obj or manifest("ConfigMap", "c")
    obj["metadata"] |= {"labels": {"test": ns.namespace}, "annotations": {"wish": wish}}
    return obj


def is_in_force(ns, typed):
    if typed == VALIDATING:
        return "the webhook says no" in ns.try_out(wishing(ns, "deny")).text
    return "marked" in ns.try_out(wishing(ns, "mark")).json()["metadata"].get("annotations", {})


def install(ns, typed, *arguments, **fields):
    ns.own(configuration(ns, typed, *arguments, **fields))
    eventually(lambda: is_in_force(ns, typed))


def is_denied(action, *arguments):
    return "the webhook says no" in str(refusal(action, *arguments))


def of_each_sort(behaviour):
    return pytest.mark.parametrize(
        "typed",
        [
            pytest.param(VALIDATING, id="validating", marks=covers(behaviour.format("validating"))),
            pytest.param(MUTATING, id="mutating", marks=covers(behaviour.format("mutating"))),
        ],
    )


@of_each_sort("listing {} webhooks should work")
def test_webhooks_end_with_their_collection(ns, hook, typed):
    names = [f"{ns.namespace}-{number}" for number in range(3)]
    for name in names:
        install(ns, typed, hook, name=name)
    assert names_of(ns.list(typed, labels=f"test={ns.namespace}")) == names
    ns.http.delete(ns.path(typed), params={"labelSelector": f"test={ns.namespace}"}).raise_for_status()
    eventually(lambda: not is_in_force(ns, typed))


@of_each_sort("patching/updating a {} webhook should work")
def test_a_change_of_the_rules_takes_effect(ns, hook, typed):
    install(ns, typed, hook)
    ns.replace(typed, ns.namespace, lambda obj: obj["webhooks"][0]["rules"][0].update(operations=["UPDATE"]))
    eventually(lambda: not is_in_force(ns, typed))
    patch = [{"op": "replace", "path": "/webhooks/0/rules/0/operations", "value": ["CREATE"]}]
    ns.patch(typed, ns.namespace, patch, content_type=JSON_PATCH)
    eventually(lambda: is_in_force(ns, typed))


@of_each_sort("should be able to create and update {} webhook configurations with match conditions")
def test_match_conditions_can_be_set_and_changed(ns, hook, typed):
    install(ns, typed, hook, matchConditions=[{"name": "all", "expression": "true"}])
    never = [{"name": "none", "expression": "object.metadata.name == 'other'"}]
    changed = ns.replace(typed, ns.namespace, lambda obj: obj["webhooks"][0].update(matchConditions=never))
    assert changed["webhooks"][0]["matchConditions"] == never
    eventually(lambda: not is_in_force(ns, typed))


@of_each_sort("should reject {} webhook configurations with invalid match conditions")
def test_a_match_condition_must_compile(ns, hook, typed):
    answer = ns.try_out(
        configuration(ns, typed, hook, matchConditions=[{"name": "bad", "expression": "... [] !"}])
    )
    assert answer.status_code == 422 and "compilation failed" in answer.text


@covers("should be able to deny pod and configmap creation", "should be able to deny attaching pod")
def test_a_webhook_denies_writes_and_connections(ns, hook):
    ns.start("running")
    install(ns, VALIDATING, hook, "pods", "pods/attach")
    assert is_denied(ns.create, wishing(ns, "deny", pod("p")))
    assert is_denied(ns.create, wishing(ns, "deny"))
    ns.create(wishing(ns, "nothing"))
    assert is_denied(ns.patch, "configmaps", "c", {"metadata": {"annotations": {"wish": "deny"}}})
    assert is_denied(ns.replace, "configmaps", "c", lambda obj: wishing(ns, "deny", obj))
    assert "the webhook says no" in ns.kubectl("attach", "running", check=False).stderr


@covers("should be able to deny custom resource creation, update and deletion")
def test_a_webhook_guards_custom_objects(ns, hook):
    kind = ns.define()
    install(ns, VALIDATING, hook, "widgets")
    assert is_denied(ns.create, wishing(ns, "deny", manifest(f"{ns.group}/v1/Widget", "w")))
    ns.create(wishing(ns, "stay", manifest(f"{ns.group}/v1/Widget", "w")))
    assert is_denied(ns.patch, kind, "w", {"metadata": {"annotations": {"wish": "deny"}}})
    assert is_denied(ns.delete, kind, "w")
    ns.patch(kind, "w", {"metadata": {"annotations": None}})
    assert ns.delete(kind, "w")


@covers(
    "should deny crd creation",
    "should not be able to mutate or prevent deletion of webhook configuration objects",
)
def test_a_webhook_guards_definitions_but_never_other_webhooks(ns, hook):
    cluster_wide = (
        "customresourcedefinitions",
        "validatingwebhookconfigurations",
        "mutatingwebhookconfigurations",
    )
    for typed in MUTATING, VALIDATING:
        ns.own(
            configuration(
                ns, typed, hook, *cluster_wide, objectSelector={"matchLabels": {"test": ns.namespace}}
            )
        )
        eventually(lambda: is_in_force(ns, typed))
        for wish in "mark", "stay":
            other = wishing(ns, wish, configuration(ns, typed, hook, name=f"{ns.namespace}-other", rules=[]))
            assert ns.own(other)["metadata"]["annotations"] == {"wish": wish}
            assert ns.delete(typed, other["metadata"]["name"])
    assert is_denied(ns.own, wishing(ns, "deny", definition(ns.group)))


@covers("should unconditionally reject operations on fail closed webhook")
def test_a_webhook_that_cannot_be_trusted_fails_closed(ns, hook):
    ns.own(configuration(ns, VALIDATING, {"url": hook["url"]}, failurePolicy="Fail"))
    eventually(lambda: ns.try_out(wishing(ns, "nothing")).status_code == 500)


@covers("should honor timeout")
def test_a_slow_webhook_is_waited_for_as_long_as_it_says(ns, hook):
    def settings(**fields):
        ns.replace(VALIDATING, ns.namespace, lambda obj: obj["webhooks"][0].update(fields))

    install(ns, VALIDATING, hook)
    assert ns.try_out(wishing(ns, "slow")).is_success
    settings(timeoutSeconds=1)
    eventually(lambda: ns.try_out(wishing(ns, "slow")).status_code == 500)
    settings(failurePolicy="Ignore")
    eventually(lambda: ns.try_out(wishing(ns, "slow")).is_success)


@covers(
    "should mutate configmap",
    "should mutate everything except 'skip-me' configmaps",
    "should mutate pod and apply defaults after mutation",
)
def test_a_webhook_changes_what_its_conditions_let_through(ns, hook):
    install(
        ns,
        MUTATING,
        hook,
        "pods",
        matchConditions=[{"name": "skip", "expression": "request.name != 'skip-me'"}],
    )
    assert "marked" in ns.create(wishing(ns, "mark"))["metadata"]["annotations"]
    assert (
        "marked"
        not in ns.create(wishing(ns, "mark", manifest("ConfigMap", "skip-me")))["metadata"]["annotations"]
    )
    [added] = ns.try_out(wishing(ns, "init", pod("p"))).json()["spec"]["initContainers"]
    assert (added["name"], added["terminationMessagePolicy"]) == ("added", "File")


@covers(
    "should mutate custom resource",
    "should mutate custom resource with pruning",
    "should mutate custom resource with different stored version",
)
def test_a_webhook_changes_custom_objects_within_their_schema(ns, hook):
    schema = struct(spec=struct(known=TEXT))
    kind = ns.define(version("v1", schema), version("v2", schema))
    install(ns, MUTATING, hook, "widgets")
    made = ns.create(wishing(ns, "fields", manifest(f"{ns.group}/v1/Widget", "w", spec={})))
    assert made["spec"] == {"known": "added"}
    versions = [version("v1", schema, storage=False), version("v2", schema, storage=True)]
    ns.patch("customresourcedefinitions", kind, {"spec": {"versions": versions}})
    patched = ns.patch(f"{ns.group}/v2/Widget", "w", {"metadata": {"annotations": {"wish": "mark"}}})
    assert patched["metadata"]["annotations"]["marked"] == "v2"


@covers("should validate against a Deployment", "should allow expressions to refer variables")
def test_a_policy_judges_deployments(ns):
    policy = {
        "matchConstraints": {"resourceRules": [rule("deployments", operations=["CREATE"])]},
        "variables": [
            {"name": "count", "expression": "object.spec.replicas"},
            {"name": "odd", "expression": "variables.count % 2 == 1"},
        ],
        "validations": [
            {"expression": "variables.odd", "messageExpression": "'even: ' + string(variables.count)"},
            {"expression": f"namespaceObject.metadata.name == '{ns.namespace}'"},
        ],
    }
    binding = {"policyName": ns.namespace, "validationActions": ["Deny"], "matchResources": in_namespace(ns)}
    ns.own(manifest(f"{GROUP}/ValidatingAdmissionPolicy", ns.namespace, spec=policy))
    ns.own(manifest(f"{GROUP}/ValidatingAdmissionPolicyBinding", ns.namespace, spec=binding))
    eventually(lambda: "even: 2" in ns.try_out(workload("Deployment", replicas=2)).text)
    assert ns.try_out(workload("Deployment", replicas=3)).is_success
    assert ns.try_out(workload("ReplicaSet", replicas=2)).is_success
