import pytest
from tests import manifests
from tests.integration.apiserver.extensions.widgets import warnings_of
from tests.integration.apiserver.servers import eventually
from tests.integration.apiserver.wire import (
    Wire,
    administrator,
    faulty_fields,
    idle_pod,
    named,
    ok,
    refused,
    workload,
)

SECRETS = {
    "resourceRules": [
        {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}
    ]
}
LABEL = "pod-security.kubernetes.io/"
CONFINED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def policy(name, *validations, **spec):
    listed = [each if isinstance(each, dict) else {"expression": each} for each in validations]
    return named(name, spec={"matchConstraints": SECRETS, "validations": listed, **spec})


@pytest.fixture
def enforce(ns, install):
    def bind(*validations, binding=None, **spec):
        name = ns.namespace
        install("validatingadmissionpolicies", policy(name, *validations, **spec))
        here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}
        own = {"policyName": name, "validationActions": ["Deny"], "matchResources": here}
        install("validatingadmissionpolicybindings", named(name, spec=own | (binding or {})))

    return bind


def test_a_policy_denies_with_its_reason_and_message(api, enforce):
    short = {
        "expression": "variables.short",
        "messageExpression": "string(variables.length) + ' letters'",
        "reason": "Forbidden",
    }
    variables = [
        {"name": "length", "expression": "size(object.metadata.name)"},
        {"name": "short", "expression": "variables.length < 5"},
        {"name": "unread", "expression": "object.no.such.field"},
    ]
    enforce(
        short,
        "object.metadata.name != 'bad'",
        "namespaceObject.metadata.name == request.namespace",
        variables=variables,
    )
    ok(api.post("secrets", named()))
    ok(Wire(api.http, "default").post("secrets", named("bad"), dryRun="All"))
    assert refused(api.post("secrets", named("lengthy")), 403)["message"].endswith(
        "denied request: 7 letters"
    )
    assert refused(api.post("secrets", named("bad")), 422)["message"] == (
        f"secrets \"bad\" is forbidden: ValidatingAdmissionPolicy '{api.namespace}' with binding '{api.namespace}'"
        " denied request: failed expression: object.metadata.name != 'bad'"
    )


def test_a_binding_may_only_warn(api, enforce):
    conditions = [{"name": "only", "expression": "object.metadata.name == 'x'"}]
    enforce(
        {"expression": "false", "message": "think"},
        matchConditions=conditions,
        binding={"validationActions": ["Warn"]},
    )
    subject = f"ValidatingAdmissionPolicy '{api.namespace}' with binding '{api.namespace}'"
    assert warnings_of(api.post("secrets", named())) == [f"Validation failed for {subject}: think"]
    assert warnings_of(api.post("secrets", named("z"))) == []


@pytest.mark.parametrize(("failure_policy", "code"), [("Fail", 422), ("Ignore", 201)])
def test_the_failure_policy_judges_an_error(api, enforce, failure_policy, code):
    enforce("object.data.a == ''", failurePolicy=failure_policy)
    assert api.post("secrets", named()).status_code == code


def test_every_selected_parameter_must_agree(api, enforce):
    reference = {"selector": {"matchLabels": {"a": "b"}}, "parameterNotFoundAction": "Deny"}
    enforce(
        "object.metadata.name != params.data.banned",
        paramKind={"apiVersion": "v1", "kind": "ConfigMap"},
        binding={"paramRef": reference},
    )
    assert "no params found" in refused(api.post("secrets", named()), 422)["message"]
    for name in "one", "two":
        ok(
            api.post(
                "configmaps", {"metadata": {"name": name, "labels": {"a": "b"}}, "data": {"banned": name}}
            )
        )
    assert [api.post("secrets", named(name)).status_code for name in ("one", "two", "three")] == [
        422,
        422,
        201,
    ]


def test_an_expression_can_ask_the_authorizer(cluster, api, ns, enforce):
    enforce(
        "authorizer.requestResource.check('create').allowed()"
        " && authorizer.group('').resource('nodes').check('delete').allowed()"
    )
    editor = cluster.user(groups=())
    ns.kubectl("create", "role", "maker", "--verb=create", "--resource=secrets")
    ns.kubectl("create", "rolebinding", "maker", "--role=maker", f"--user={editor.name}")
    ok(api.post("secrets", named()))
    with administrator(editor.kubeconfig) as http:
        refused(Wire(http, ns.namespace).post("secrets", named("z")), 422)


@pytest.mark.parametrize("expression", ["object.", "1 + 1", "params.a == 1", "object.a"])
def test_a_faulty_expression_is_refused(http, expression):
    response = Wire(http, "").post("validatingadmissionpolicies", policy("x", expression), dryRun="All")
    assert faulty_fields(response) == {"spec.validations[0].expression"}


def label(api, **modes):
    labels = {LABEL + mode.replace("_", "-"): value for mode, value in modes.items()}
    return api.patch(f"namespaces/{api.namespace}", {"metadata": {"labels": labels}})


def test_pod_security_refuses_pods_and_warns_about_workloads(api):
    ok(api.post("pods", idle_pod("old")))
    assert warnings_of(label(api, enforce="restricted")) == [
        f'existing pods in namespace "{api.namespace}" violate the new PodSecurity enforce level "restricted:latest"',
        "old: allowPrivilegeEscalation != false, unrestricted capabilities, runAsNonRoot != true, seccompProfile",
    ]
    ok(api.post("pods", idle_pod("good", main={"securityContext": CONFINED})))
    ok(api.patch("pods/old", {"metadata": {"labels": {"a": "b"}}}))
    root = idle_pod(main={"securityContext": CONFINED | {"runAsUser": 0}})
    assert (
        'violates PodSecurity "restricted:latest": runAsUser=0 (container "main"'
        in refused(api.post("pods", root), 403)["message"]
    )
    refused(
        api.patch(
            "pods/good/ephemeralcontainers", {"spec": {"ephemeralContainers": [manifests.container("debug")]}}
        ),
        403,
    )
    [warning] = warnings_of(api.post("deployments", workload()))
    assert warning.startswith('would violate PodSecurity "restricted:latest": allowPrivilegeEscalation')
    ok(label(api, enforce_version="v1.22"))
    ok(api.post("pods", root))
    assert faulty_fields(label(api, warn="strict")) == {f"metadata.labels[{LABEL}warn]"}


def test_what_is_only_audited_shows_in_the_audit_log(servers, tmp_path):
    (tmp_path / "policy").write_text(
        "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}"
    )
    api = servers.start(f"--audit-policy-file={tmp_path}/policy", f"--audit-log-path={tmp_path}/audit")
    ok(label(api, audit="baseline"))
    ok(api.post("pods", idle_pod(hostPID=True)))
    ok(
        api.post(
            "validatingadmissionpolicies",
            policy(
                "x",
                "false",
                auditAnnotations=[{"key": "who", "valueExpression": "string(object.metadata.name)"}],
            ),
        )
    )
    ok(
        api.post(
            "validatingadmissionpolicybindings",
            named(spec={"policyName": "x", "validationActions": ["Audit"]}),
        )
    )
    ok(api.post("secrets", named("noted")))
    wanted = (f"{LABEL}audit-violations", "admission.k8s.io/validation_failure", '"x/who":"noted"')
    assert eventually(lambda: all(text in (tmp_path / "audit").read_text() for text in wanted))


def test_the_baseline_forbids_each_way_to_the_host(api):
    ok(label(api, enforce="baseline"))
    ok(api.post("pods", idle_pod("plain")))
    for reason, fields in {
        "host namespaces": {"hostPID": True},
        "hostPath volumes": {"volumes": [{"name": "v", "hostPath": {"path": "/"}}]},
        "hostPort": {"main": {"ports": [{"containerPort": 1, "hostPort": 1}]}},
        "privileged": {"main": {"securityContext": {"privileged": True}}},
        "non-default capabilities": {"main": {"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}}},
        "probe or lifecycle host": {
            "main": {"livenessProbe": {"tcpSocket": {"host": "elsewhere", "port": 1}}}
        },
        "seLinuxOptions": {"securityContext": {"seLinuxOptions": {"user": "root"}}},
        "seccompProfile": {"securityContext": {"seccompProfile": {"type": "Unconfined"}}},
        "forbidden AppArmor profile": {"securityContext": {"appArmorProfile": {"type": "Unconfined"}}},
        "forbidden sysctls": {"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}},
    }.items():
        assert (
            f'"baseline:latest": {reason} (' in refused(api.post("pods", idle_pod(**fields)), 403)["message"]
        )
