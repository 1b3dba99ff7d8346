"""No object that validation accepts, and no status, breaks a program.

For other seeds: `KUBELING_ODD_SEEDS="2 3 4" hack/test-long tests/integration/odd_objects`.
"""

import contextlib
import os
import re
from collections import Counter
from functools import partial

import dns.message
import dns.reversename
import pytest

from kubekit.api import resources
from kubekit.api.schema import facts, schema_of
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import key_of
from kubekit.client.config import load_kubeconfig
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubekit.component_helpers.services import service_of
from kubeling.dns.resolver import Resolver
from kubeling.dns.zone import Zone
from kubeling.inside.reader import Reader
from kubeling.inside.why.answer import lines_of, why
from kubeling.proxy.iptables.rules import port_rules
from kubeling.proxy.model import Place, ports_of
from kubeling.proxy.nftables.rules import port_parts
from kubeling.proxy.settings import RuleSettings
from kubeling.testing import Cluster
from tests.integration.apiserver.wire import TABLE, Wire, administrator, ok
from tests.integration.odd_objects.generator import NAMES, Generator, mended
from tests.integration.odd_objects.plain import LABELS, PLAIN
from tests.manifests import core, deployment, pod_spec

STATUS_ROUNDS = 5
# A workload may ask for two billion pods.
BOUNDS = {"count/pods": "25", "count/persistentvolumeclaims": "15"}
OWNED = ("pods", "replicasets", "jobs", "controllerrevisions", "endpointslices", "persistentvolumeclaims")


def row_of(target):
    return next(
        r for r in facts()["resources"] if target in (r["plural"], "{plural}.{version}.{group}".format(**r))
    )


def accepted(send, odd, plain):
    """The stored object, once what is refused has been taken back."""
    while odd:
        response = send(odd)
        assert response.status_code < 500, (response.text, odd)
        if response.status_code != 422:
            return response.json() if response.is_success else None
        odd = mended(
            odd, plain, [cause.get("field", "") for cause in response.json()["details"].get("causes", ())]
        )
    return None


def fill(api, generator):
    """Returns the targets of what was stored. The names are few, so that references find something."""
    chance, stored, counts = generator.chance, [], Counter()
    for target, body in PLAIN:
        row = row_of(target)
        schema = schema_of(row["type"])
        name = [*NAMES, "a-0", "a-1", "d"][counts[target]]
        counts[target] += 1
        name = name if row["namespaced"] or api.namespace == "odd-0" else api.namespace
        metadata = {"name": name, "labels": LABELS | {"kubernetes.io/service-name": chance.choice(NAMES)}}
        if target in OWNED and chance.random() < 0.5:
            _, owner = chance.choice(stored)
            reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
            metadata["ownerReferences"] = [
                reference | {key: owner["metadata"][key] for key in ("name", "uid")}
            ]
        plain = body | {"metadata": metadata}
        odd = generator.varied(schema, plain, chance.choice([0.05, 0.15, 0.3]))
        if not (obj := accepted(partial(api.post, target), odd, plain)):
            continue
        stored.append((f"{target}/{name}", obj))
    for _ in range(STATUS_ROUNDS):
        for target, _ in stored:
            row = row_of(target.partition("/")[0])
            if "status" in row["subresources"]:
                schema = schema_of(row["type"]).fields["status"].schema
                status = generator.varied(schema, {}, chance.choice([0.2, 0.4, 0.7]), depth=1)
                accepted(partial(api.patch, f"{target}/status"), {"status": status}, {"status": {}})
    return [target for target, _ in stored]


async def explain_all(client, namespace, targets):
    reader = Reader(client)
    for target in targets:
        kind, name = target.split("/")
        with contextlib.suppress(NotFound):
            assert lines_of(await why(reader, await reader.resource(kind.partition(".")[0]), namespace, name))


async def serve_all(client):
    """As kube-proxy and kube-dns would."""
    services, slices = Informer(None, resources.SERVICES), Informer(None, resources.ENDPOINT_SLICES)
    resolver = Resolver(Zone("cluster.local", services, slices), 5, ())
    for informer in services, slices:
        for obj in (await client.list(informer.resource)).items:
            informer.observe(key_of(obj), obj)
    questions = [(dns.reversename.from_address("10.244.9.1"), "PTR")]
    for key, service in services.objects.items():
        for port in ports_of(service, slices.index(service_of).get(key), Place("hollow1", "a")):
            port_rules(port, RuleSettings("10.244.0.0/16"))
            port_parts(port, RuleSettings("10.244.0.0/16"))
        name = "{name}.{namespace}.svc.cluster.local".format(**service["metadata"])
        questions += [(name, "ANY"), (name, "SRV"), (f"a.{name}", "A"), (f"_a._tcp.{name}", "SRV")]
    for question in questions:
        assert await resolver.respond(dns.message.make_query(*question).to_wire(), over_tcp=True)


@pytest.mark.parametrize("seed", os.environ.get("KUBELING_ODD_SEEDS", "1").split())
@pytest.mark.parametrize("namespaces", [2, pytest.param(8, marks=pytest.mark.long)])
async def test_no_program_stumbles(seed, namespaces):
    generator, stored = Generator(seed), {}
    flags = {"kube-controller-manager": ["--horizontal-pod-autoscaler-sync-period=1s"]}
    with Cluster.start(hollow_nodes=2, flags=flags) as cluster, administrator(cluster.kubeconfig) as http:
        for namespace in (f"odd-{number}" for number in range(namespaces)):
            cluster.create(core("Namespace", namespace))
            cluster.within(namespace).create(core("ResourceQuota", "bounds", spec={"hard": BOUNDS}))
            cluster.within(namespace).wait("resourcequotas", "bounds", lambda quota: quota["status"]["used"])
            stored[namespace] = fill(Wire(http, namespace), generator)
        assert sum(map(len, stored.values())) > namespaces * len(PLAIN) * 0.7

        async with Client(load_kubeconfig(cluster.kubeconfig), "test") as client:
            await serve_all(client)
            for namespace, targets in stored.items():
                await explain_all(client, namespace, targets)
                for kind in {target.partition("/")[0] for target in targets}:
                    ok(Wire(http, namespace).get(kind, TABLE))
        for namespace, targets in stored.items():
            for target in generator.chance.sample(targets, len(targets) // 2):
                policy = generator.chance.choice(["Background", "Foreground", "Orphan"])
                response = Wire(http, namespace).delete(target, propagationPolicy=policy)
                assert response.status_code < 500, response.text
        # The queues are first in, first out: by the time this has run, the odd objects have had their turn.
        cluster.create(
            deployment("last", pod_spec(nodeName="hollow2", priorityClassName="system-cluster-critical"))
        )
        cluster.wait("deployments", "last", "Available", timeout=20)

        logs = "".join(log.read_text() for log in (cluster.directory / "logs").glob("*.log"))
        failures = re.findall(r"^.*\n\tTraceback(?:.*\n\t)*.*", logs, re.MULTILINE)
        # The controllers' own writes must be valid too, or they would fail for ever.
        failures += re.findall(
            r'^.*"Sync failed".*(?: is invalid: status|cannot unmarshal|EndpointSlice.* is invalid).*',
            logs,
            re.MULTILINE,
        )
        distinct = {
            re.sub(r"^E.*?] |\\\\\"\S+ ", "", failure.splitlines()[-1]): failure for failure in failures
        }
        assert not distinct, "\n\n".join(distinct.values())
        assert {process["restarts"] for process in cluster.status()["processes"]} == {0}
