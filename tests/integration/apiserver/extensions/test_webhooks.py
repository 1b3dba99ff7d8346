import itertools
import threading

import pytest
from tests import manifests
from tests.integration.apiserver.extensions.widgets import version, warnings_of
from tests.integration.apiserver.wire import Wire, faulty_fields, idle_pod, named, ok, refused, workload

ALLOW = {"allowed": True}
DENY = {"allowed": False, "status": {"message": "not today"}}


def rule(*resources, group="", version="v1", operations=("*",)):
    return {"apiGroups": [group], "apiVersions": [version], "operations": operations, "resources": resources}


def hook(namespace, **fields):
    return {
        "name": "hook.example.com",
        "clientConfig": {"url": "https://127.0.0.1:1"},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [rule("secrets")],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    } | fields


@pytest.fixture
def register(cluster, ns, install, cleanup):
    """Serves a function as a webhook, and returns the list of the requests that it gets."""
    numbers = itertools.count()

    def serve(kind, answer, **fields):
        seen = []

        def handle(request):
            seen.append(request)
            return answer(request) if callable(answer) else answer

        config = cleanup.enter_context(cluster.webhook(handle)).client_config()
        webhooks = [hook(ns.namespace, **{"clientConfig": config} | fields)]
        install(f"{kind}webhookconfigurations", named(f"{ns.namespace}-{next(numbers)}", webhooks=webhooks))
        return seen

    return serve


def adding(path, value):
    return ALLOW | {"patch": [{"op": "add", "path": path, "value": value}]}


def test_a_webhook_is_shown_each_operation(api, register):
    seen = register("validating", ALLOW | {"warnings": ["careful"]})
    assert warnings_of(api.post("secrets", named(), dryRun="All")) == ["careful"]
    ok(api.post("secrets", named()))
    ok(api.patch("secrets/x", {"stringData": {"a": "b"}}))
    ok(api.delete("secrets/x"))
    ok(api.post("configmaps", named()))
    ok(Wire(api.http, "default").post("secrets", named(), dryRun="All"))
    assert [
        (r["operation"], r["dryRun"], bool(r["object"]), bool(r["oldObject"]), r["options"]["kind"])
        for r in seen
    ] == [
        ("CREATE", True, True, False, "CreateOptions"),
        ("CREATE", False, True, False, "CreateOptions"),
        ("UPDATE", False, True, True, "UpdateOptions"),
        ("DELETE", False, False, True, "DeleteOptions"),
    ]
    last = seen[-1]
    assert last["kind"] == {"group": "", "version": "v1", "kind": "Secret"}
    assert (last["name"], last["namespace"], last["userInfo"]["username"]) == (
        "x",
        api.namespace,
        "kubernetes-admin",
    )


@pytest.mark.parametrize(("status", "code"), [({}, 400), ({"code": 403}, 403), ({"code": 200}, 400)])
def test_a_denial_keeps_its_message_and_code(api, register, status, code):
    register("validating", {"allowed": False, "status": {"message": "no", **status}})
    assert (
        refused(api.post("secrets", named()), code)["message"]
        == 'admission webhook "hook.example.com" denied the request: no'
    )


def test_an_injected_container_is_defaulted_admitted_and_shown_to_earlier_webhooks(api, register):
    def count(request):
        return adding("/metadata/labels", {"containers": str(len(request["object"]["spec"]["containers"]))})

    pods = [rule("pods", operations=["CREATE"])]
    again = register("mutating", count, rules=pods, reinvocationPolicy="IfNeeded")
    once = register("mutating", adding("/spec/containers/-", manifests.container("side")), rules=pods)
    pod = ok(api.post("pods", idle_pod()))
    assert (len(again), len(once), pod["metadata"]["labels"]) == (2, 1, {"containers": "2"})
    main, side = pod["spec"]["containers"]
    assert (side["imagePullPolicy"], side["volumeMounts"]) == ("IfNotPresent", main["volumeMounts"])
    assert (len(pod["spec"]["volumes"]), len(pod["spec"]["tolerations"])) == (1, 2)


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (adding("/metadata/labels", {"not a key": ""}), 422),
        (adding("/no/such/place", 1), 500),
        (adding("/data", 7), 500),
        (ALLOW | {"uid": "another"}, 500),
        ({"allowed": "yes"}, 500),
    ],
)
def test_a_bad_answer_stores_nothing(api, register, answer, code):
    register("mutating", answer)
    refused(api.post("secrets", named()), code)
    refused(api.get("secrets/x"), 404)


def test_object_selector_and_match_conditions(api, register):
    conditions = [
        {"name": "named", "expression": "object.metadata.name != 'spared'"},
        {"name": "sized", "expression": "object.data.size() > 0"},
    ]
    register("validating", DENY, objectSelector={"matchLabels": {"a": "b"}}, matchConditions=conditions)

    def labelled(name, **fields):
        return api.post("secrets", {"metadata": {"name": name, "labels": {"a": "b"}}, **fields})

    ok(api.post("secrets", named(stringData={"a": "b"})))
    ok(labelled("spared"))
    refused(labelled("full", stringData={"a": "b"}), 400)
    assert "no such key: data" in refused(labelled("empty"), 403)["message"]


@pytest.mark.parametrize(("policy", "code"), [("Fail", 500), ("Ignore", 201)])
def test_the_failure_policy_judges_a_timeout(api, register, cleanup, policy, code):
    released = threading.Event()
    register("validating", lambda _: released.wait() and DENY, timeoutSeconds=1, failurePolicy=policy)
    cleanup.callback(released.set)
    assert api.post("secrets", named()).status_code == code


def test_a_server_that_the_bundle_does_not_vouch_for_is_not_asked(cluster, api, register, cleanup):
    config = cleanup.enter_context(cluster.webhook(lambda _: ALLOW)).client_config()
    register("validating", ALLOW, clientConfig=config | {"caBundle": cluster.webhook_address().ca_bundle})
    assert "certificate" in refused(api.post("secrets", named()), 500)["message"]


def test_subresources_are_shown_as_their_own_kinds(api, register):
    ok(api.post("deployments", workload(paused=True)))
    ok(api.post("pods", idle_pod()))
    register("mutating", adding("/spec/replicas", 2), rules=[rule("deployments/scale", group="apps")])
    seen = register(
        "validating",
        ALLOW,
        rules=[rule("pods/binding", "pods/eviction"), rule("pods", operations=["DELETE"])],
    )
    assert ok(api.patch("deployments/x/scale", {"spec": {"replicas": 9}}))["spec"] == {"replicas": 2}
    ok(api.post("pods/x/binding", named(target={"name": "far"})))
    ok(api.post("pods/x/eviction", named(apiVersion="policy/v1", kind="Eviction")))
    assert [(r["operation"], r["kind"]["kind"]) for r in seen[:2]] == [
        ("CREATE", "Binding"),
        ("CREATE", "Eviction"),
    ]
    assert seen[0]["object"]["target"]["name"] == "far"


def test_a_token_request_is_admitted_like_a_write(api, register):
    tokens = [rule("serviceaccounts/token")]
    register("mutating", adding("/spec/expirationSeconds", 600), rules=tokens)
    seen = register(
        "validating", lambda r: DENY if r["object"]["spec"].get("audiences") else ALLOW, rules=tokens
    )
    path = "serviceaccounts/default/token"
    assert ok(api.post(path, {"spec": {"audiences": []}}))["spec"]["expirationSeconds"] == 600
    refused(api.post(path, {"spec": {"audiences": ["vault"]}}), 400)
    assert seen[0]["kind"]["kind"] == "TokenRequest"


def test_a_proxied_request_is_a_connection(api, register):
    seen = register("validating", DENY, rules=[rule("pods/proxy", operations=["CONNECT"])])
    assert "not today" in refused(api.get("pods/x/proxy/a/b"), 400)["message"]
    assert seen[0]["object"] == {"apiVersion": "v1", "kind": "PodProxyOptions", "path": "/a/b"}


def test_an_equivalent_version_is_converted_for_the_webhook(define, register):
    widgets = define(version(), version(name="v2", storage=False))
    rules = [rule("widgets", group=widgets.group, operations=["CREATE"])]
    register("validating", DENY, rules=rules, matchPolicy="Exact")
    seen = register("mutating", adding("/spec/a", 1), rules=rules)
    created = ok(widgets.create({}, version="v2"))
    assert (created["apiVersion"], created["spec"]) == (f"{widgets.group}/v2", {"a": 1})
    [request] = seen
    assert (request["object"]["apiVersion"], request["requestKind"]["version"]) == (
        f"{widgets.group}/v1",
        "v2",
    )


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"name": "short"}, "name"),
        ({"timeoutSeconds": 31}, "timeoutSeconds"),
        ({"sideEffects": "Some"}, "sideEffects"),
        ({"admissionReviewVersions": ["v9"]}, "admissionReviewVersions"),
        ({"clientConfig": {"url": "http://127.0.0.1"}}, "clientConfig.url"),
        ({"clientConfig": {}}, "clientConfig"),
        ({"rules": [rule()]}, "rules[0].resources"),
        ({"matchConditions": [{"name": "a", "expression": "nothing > 1"}]}, "matchConditions[0].expression"),
    ],
)
def test_a_faulty_configuration_is_refused(http, fields, field):
    response = Wire(http, "").post(
        "validatingwebhookconfigurations", named(webhooks=[hook("none", **fields)]), dryRun="All"
    )
    assert faulty_fields(response) == {f"webhooks[0].{field}"}


def test_a_dead_webhook_for_everything_stops_neither_a_restart_nor_its_own_removal(servers):
    api = servers.start()
    everything = hook("", namespaceSelector={}, rules=[rule("*/*", group="*", version="*")])
    ok(api.post("validatingwebhookconfigurations", named(webhooks=[everything])))
    api.process.kill()
    api = servers.start()
    refused(api.post("secrets", named()), 500)
    ok(api.delete("validatingwebhookconfigurations/x"))
    ok(api.post("secrets", named()))
