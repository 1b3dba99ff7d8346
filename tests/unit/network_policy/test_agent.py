"""What the agent writes, on the real API server in memory. tests/integration/policies sends real packets."""

import contextlib
import json
from ipaddress import IPv4Network

import pytest
from tests.manifests import pod
from tests.unit.in_memory import running_api

from kubekit.api.resources import NETWORK_POLICIES, PODS
from kubekit.apimachinery.tasks import background
from kubekit.apimachinery.virtual_time import advance
from kubekit.component_helpers.network_policy import Party, Permission, may_reach, read_policy, stand_in
from kubeling.network_policy import agent, table
from kubeling.network_policy.table import KernelTable


def policy(name, selected, **rules):
    spec = {"podSelector": {"matchLabels": selected}, "policyTypes": [key.title() for key in rules], **rules}
    return {"metadata": {"namespace": "ns", "name": name}, "spec": spec}


@contextlib.asynccontextmanager
async def running(api, folder, monkeypatch):
    """Gives the agent's link to the API server, and a function for the addresses in one of the last table's sets."""
    written = []

    async def write(self, content):
        written.append(content)
        return 0

    async def run_command(*argv):
        raise table.CommandError("there is no such thing")

    monkeypatch.setattr(KernelTable, "write", write)
    monkeypatch.setattr(table, "run_command", run_command)
    monkeypatch.setattr(agent, "run_command", run_command)
    client, link = api.linked()
    async with background(
        agent.Agent(client, agent.Settings("node1", IPv4Network("10.244.0.0/16"), folder)).run()
    ):
        await advance(1)
        yield link, lambda name: {each.split()[-1] for each in written[-1].sets[name].values}


async def start_pod(api, folder, name, address):
    """Its link is the loopback, which exists. The status comes last, as in life."""
    manifest = pod(name, labels={"app": name}, nodeName="node1")
    manifest["metadata"]["namespace"] = "ns"
    uid = (await api.create(PODS, manifest))["metadata"]["uid"]
    arguments = [["K8S_POD_NAMESPACE", "ns"], ["K8S_POD_NAME", name], ["K8S_POD_UID", uid]]
    result = {
        "interfaces": [{"name": "lo"}, {"name": "eth0", "sandbox": "/x"}],
        "ips": [{"address": f"{address}/24"}],
    }
    (folder / name).write_text(json.dumps({"cniArgs": arguments, "result": result}))
    await advance(5)


@pytest.mark.virtual_time
async def test_a_new_pod_waits_for_the_policies_that_were_there_before_it(tmp_path, monkeypatch):
    async with running_api() as api, running(api, tmp_path, monkeypatch) as (link, addresses_in):
        await api.create(NETWORK_POLICIES, policy("first", {"app": "none"}, ingress=[]))
        await start_pod(api, tmp_path, "free", "10.244.0.2")
        assert addresses_in("admitted") == {"10.244.0.2"}

        link.hold_watches(NETWORK_POLICIES)
        await api.create(NETWORK_POLICIES, policy("second", {"app": "shut"}, ingress=[]))
        await start_pod(api, tmp_path, "shut", "10.244.0.3")
        assert addresses_in("admitted") == {"10.244.0.2"}
        link.release_watches()
        await advance(5)
        assert addresses_in("admitted") == {"10.244.0.2", "10.244.0.3"}
        assert addresses_in("isolated-ingress") == {"10.244.0.3"}


def test_the_verdict_names_the_policies_of_each_end():
    client = Party("10.244.0.2", "ns", {"app": "client"}, node="node1")
    web = Party("10.244.1.2", "ns", {"app": "web"}, named_ports={("http", "TCP"): 8080}, node="node2")
    from_clients = {
        "from": [{"podSelector": {"matchLabels": {"app": "client"}}}],
        "ports": [{"port": "http"}],
    }
    to_dns = {"to": [{"namespaceSelector": {}, "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}}}]}
    policies = [
        policy("deny", {}, ingress=[]),
        policy("clients", {"app": "web"}, ingress=[from_clients], egress=[to_dns]),
    ]
    verdict = may_reach(client, web, 8080, "TCP", policies)
    assert verdict.allowed and verdict.egress == Permission()
    assert verdict.ingress == Permission(isolated_by=("ns/clients", "ns/deny"), allowed_by=("ns/clients",))
    assert not may_reach(client, web, 8080, "UDP", policies).allowed
    assert may_reach(web, client, 80, "TCP", policies).egress == Permission(isolated_by=("ns/clients",))
    assert may_reach(web, stand_in("kube-dns", "10.200.0.2", None), 53, "UDP", policies).allowed
    assert may_reach(Party("10.200.0.12", node="node2"), web, 1, "TCP", policies).allowed
    assert not may_reach(Party("10.200.0.11", node="node1"), web, 1, "TCP", policies).allowed


@pytest.mark.parametrize(
    "rule",
    [
        {"from": [{}]},
        {"from": [{"ipBlock": {"cidr": "everyone"}}]},
        {"from": [{"podSelector": {"matchExpressions": [{}]}}]},
        {"ports": [{"port": 80, "protocol": "tcp accept; ip"}]},
        {"ports": [{"port": 80, "endPort": 70000}]},
        {"ports": [{"port": ""}]},
    ],
)
def test_a_stored_rule_that_the_api_would_refuse_today_allows_nothing(rule):
    stored = {"metadata": {"namespace": "ns", "name": "old"}, "spec": {"ingress": [rule]}}
    assert read_policy(stored).rules == {"Ingress": ()}
