"""`why` on a whole cluster in memory, with the mistakes of mistakes.yaml."""

import asyncio
from pathlib import Path

import pytest

from kubekit.api.resources import NODES, PODS, SERVICES
from kubekit.apimachinery import virtual_time, yaml_codec
from kubekit.apimachinery.errors import NotFound
from kubeling.inside.reader import Reader
from kubeling.inside.why.access import why_can
from kubeling.inside.why.answer import answer_of, lines_of, why
from kubeling.inside.why.overview import overview
from kubeling.inside.why.reach import Destination, why_reach
from kubeling.testing.in_process import InProcessCluster

CASES = {
    f"{case['kind'].lower()}/{case['name']}": case
    for case in yaml_codec.load_file(Path(__file__).with_name("mistakes.yaml"))
}
ROBOT = "system:serviceaccount:default:robot"
# By source, destination and port: whether it gets through, and what is said.
WAYS = {
    ("db", "service/good", None): (True, "the NetworkPolicy default/web allows it"),
    ("db", "service/good", 80): (False, "has no port 80. It has 8080/TCP"),
    ("db", "service/wrong-port", None): (False, "targetPort is 8080, but the pods declare 80"),
    ("db", "service/wrong-label", None): (False, "has no ready endpoints"),
    ("db", "service/god", None): (False, "Did you mean good?"),
    ("db", "pod/web", "http"): (True, "allows it"),
    ("web", "pod/db", None): (False, "Ingress: the NetworkPolicy default/deny-all blocks it"),
    ("optional-key", "service/good", None): (False, "is for pods with app=db in default"),
    ("mute", "service/good", None): (False, "DNS: the NetworkPolicy default/no-dns keeps"),
    ("web", "pod/mute", None): (True, "80 is assumed"),
    ("mute", "service/kubernetes", 443): (False, '"ipBlock": {"cidr": "192.0.2.1/32"}'),
    ("selector", "pod/web", 80): (False, "pod/selector is Pending"),
}
RIGHTS = {
    ("get", "pods", ROBOT, "default"): (True, "rolebinding/reader in default, of the Role reader, allows it"),
    ("get", "pods/log", ROBOT, "default"): (True, "rolebinding/reader"),
    ("get", "po/web", ROBOT, "default"): (True, "rolebinding/reader"),
    ("list", "pods", ROBOT, "default"): (False, 'Add "list" to rules[0].verbs'),
    ("get", "pods", ROBOT, "kube-public"): (False, "only for objects in the namespace default"),
    ("get", "pods", "robot", "default"): (False, f"ask with --as {ROBOT}"),
    ("delete", "nodes", "ann", "default"): (False, "kubectl create clusterrole delete-nodes --verb=delete"),
    ("get", "/version", "ann", "default"): (True, "clusterrolebinding/system:"),
    ("delete", "nodes", "", "default"): (True, "admin may delete nodes"),
}


def manifest_of(case):
    body = {key: value for key, value in case.items() if key not in ("name", "labels", "annotations", "says")}
    metadata = {key: case[key] for key in ("labels", "annotations") if key in case}
    spec = {"containers": [{"name": "c", "image": "i"}], **case.get("spec", {})}
    if case["kind"] == "Pod":
        body["spec"] = spec
    elif case["kind"] in ("Deployment", "StatefulSet"):
        labels = {"app": case["name"]}
        own = {key: spec.pop(key) for key in ("replicas", "serviceName") if key in spec}
        template = {"metadata": metadata | {"labels": labels}, "spec": spec}
        body["spec"] = own | {"selector": {"matchLabels": labels}, "template": template}
    return body | {"metadata": metadata | {"namespace": "default", "name": case["name"]}}


async def ask_everything():
    async with InProcessCluster().running() as cluster:
        client = cluster.client
        await cluster.add_node("cordoned", {"disk": "hdd"})
        await asyncio.sleep(5)
        reader = Reader(client)
        resources = {title: await reader.resource(case["kind"]) for title, case in CASES.items()}
        for title, case in CASES.items():
            if "later" not in case:
                await client.create(resources[title], manifest_of(case))
        await asyncio.sleep(40)
        await client.patch(NODES, "", "cordoned", CASES["node/cordoned"]["later"])
        answers = {"all": await overview(reader, "default")}
        for title, case in CASES.items():
            answers[title] = await why(reader, resources[title], "default", case["name"])
        for source, goal, port in WAYS:
            kind, name = goal.split("/")
            finding = await why_reach(
                reader, await client.get(PODS, "default", source), Destination(kind, "default", name, port)
            )
            answers[source, goal, port] = answer_of(reader, "", finding)
        for verb, what, user, namespace in RIGHTS:
            answers[verb, what, user, namespace] = answer_of(
                reader, "", await why_can(reader, verb, what, namespace, user)
            )
        alias = {"type": "ExternalName", "externalName": "127.0.0.1"}
        metadata = {"namespace": "kube-system", "name": "kube-scheduler"}
        await client.create(SERVICES, {"metadata": metadata, "spec": alias})
        answers["bindings"] = await overview(reader, "default", await reader.resource("clusterrolebindings"))
        answers["system"] = await overview(Reader(client), "kube-system")
        await client.create(
            PODS, manifest_of({"kind": "Pod", "name": "astray", "spec": {"nodeName": "cordonned"}})
        )
        await asyncio.sleep(120)
        with pytest.raises(NotFound) as answers["gone"]:
            await why(Reader(client), PODS, "default", "astray")
        return answers


@pytest.fixture(scope="module")
def answers():
    return virtual_time.run(ask_everything())


def ends_with_fix(finding):
    return bool(finding["fix"]) or any(map(ends_with_fix, finding["causes"]))


@pytest.mark.parametrize("title", CASES)
def test_a_mistake_is_named_with_its_fix_and_all_else_is_healthy(answers, title):
    answer = answers[title]
    text = "\n".join(lines_of(answer))
    print(text)
    assert answer["healthy"] == ("says" not in CASES[title])
    assert [words for words in CASES[title].get("says", ()) if words not in text] == []
    assert all(cause["healthy"] or ends_with_fix(cause) for cause in answer["causes"])
    assert "hunter2" not in text and "No cause is known" not in text


@pytest.mark.parametrize("question", [*WAYS, *RIGHTS], ids=str)
def test_a_connection_or_a_request_is_told_what_decides_it(answers, question):
    allowed, words = (WAYS | RIGHTS)[question]
    text = "\n".join(lines_of(answers[question]))
    print(text)
    assert answers[question]["healthy"] == allowed and words in text
    assert allowed or ends_with_fix(answers[question])


def test_the_overview_lists_each_mistake_once_and_nothing_else(answers):
    left_out = {"Endpoints", "EndpointSlice", "PersistentVolume", "CertificateSigningRequest"}
    left_out |= {"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}
    expected = [title for title, case in CASES.items() if "says" in case and case["kind"] not in left_out]
    assert sorted(answers["all"]["unhealthy"]) == sorted(expected)


def test_the_clusters_own_objects_are_not_blamed(answers):
    assert answers["system"]["unhealthy"] == ["node/cordoned"]
    assert answers["bindings"]["unhealthy"] == []


def test_a_pod_that_was_deleted_for_its_missing_node_is_still_explained(answers):
    assert "collector. There is no Node named cordonned. Did you mean cordoned?" in str(answers["gone"].value)
