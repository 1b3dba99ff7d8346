"""`why` on certificates, provisioners and egress ports: each mistake, beside healthy things that look like it."""

from datetime import timedelta

import pytest

from kubekit.api.resources import (
    CSI_DRIVERS,
    INGRESSES,
    NETWORK_POLICIES,
    PERSISTENT_VOLUME_CLAIMS,
    PERSISTENT_VOLUMES,
    PODS,
    SECRETS,
    SERVICES,
    STORAGE_CLASSES,
)
from kubekit.pki.certificates import issue, new_authority
from kubeling.inside.reader import Reader
from kubeling.inside.why.answer import lines_of, why

pytestmark = pytest.mark.virtual_time


async def make(api, resource, name, labels=None, **body):
    metadata = {"name": name, "labels": labels or {}} | ({"namespace": "ns"} if resource.namespaced else {})
    await api.create(resource, {"metadata": metadata, **body})


async def ask(api, resource, name):
    reader = Reader(api)
    reader.may_exec = False
    answer = await why(reader, resource, "ns" if resource.namespaced else "", name)
    return answer["healthy"], "\n".join(lines_of(answer))


@pytest.mark.parametrize(
    ("names", "minutes", "secured", "ruled", "says"),
    [
        (["a.example"], 60, ["a.example"], "a.example", ""),
        (["*.example"], 60, ["a.example"], "a.example", ""),
        (["a.example"], 60, ["*.example"], "a.example", ""),
        (["a.example"], 60, ["a.example", "unused.example"], "a.example", ""),
        ([], 60, ["common.example"], "common.example", ""),
        (["a.example"], -1, ["a.example"], "a.example", "expired on"),
        (["b.example"], 60, ["a.example"], "a.example", "is for b.example, but it is shown for a.example"),
        (["b.example"], 60, [], "a.example", "shown for a.example"),
        (["*.example"], 60, ["x.a.example"], "x.a.example", "shown for x.a.example"),
    ],
)
async def test_a_certificate_is_held_against_the_date_and_the_hosts(
    api, names, minutes, secured, ruled, says
):
    authority = new_authority("ca")
    pair = issue(authority, "common.example", hosts=names, client=True, lifetime=timedelta(minutes=minutes))
    files = {"tls.crt": pair.certificate_pem.decode(), "tls.key": pair.key_pem.decode()}
    await make(api, SECRETS, "tls", type="kubernetes.io/tls", stringData=files)
    spec = {"tls": [{"hosts": secured, "secretName": "tls"}], "rules": [{"host": ruled}]}
    await make(api, INGRESSES, "web", spec=spec)

    healthy, text = await ask(api, SECRETS, "tls")
    assert healthy == (not says) and says in text
    _, text = await ask(api, INGRESSES, "web")
    assert says in text and ("create secret tls" in text) == bool(says)


@pytest.mark.parametrize(
    ("provisioner", "meant"),
    [
        ("kubeling.io/local-path", ""),
        ("rancher.io/local-path", ""),
        ("nfs.csi.k8s.io", ""),
        ("example.com/unheard-of", ""),
        ("kubeling.io/localpath", "kubeling.io/local-path"),
        ("nfs.csi.k8.io", "nfs.csi.k8s.io"),
    ],
)
async def test_a_provisioner_that_is_a_near_miss_is_named(api, provisioner, meant):
    await make(api, CSI_DRIVERS, "nfs.csi.k8s.io", spec={})
    await make(
        api, STORAGE_CLASSES, "fast", provisioner=provisioner, volumeBindingMode="WaitForFirstConsumer"
    )
    shared = {"storageClassName": "fast", "accessModes": ["ReadWriteOnce"]}
    await make(
        api, PERSISTENT_VOLUME_CLAIMS, "data", spec=shared | {"resources": {"requests": {"storage": "1"}}}
    )

    assert (await ask(api, STORAGE_CLASSES, "fast"))[0] == (not meant)
    for resource, name in (STORAGE_CLASSES, "fast"), (PERSISTENT_VOLUME_CLAIMS, "data"):
        assert (f"Did you mean {meant}" in (await ask(api, resource, name))[1]) == bool(meant)

    by_hand = shared | {"capacity": {"storage": "1"}, "hostPath": {"path": "/data"}}
    await make(api, PERSISTENT_VOLUMES, "by-hand", spec=by_hand)
    assert (await ask(api, STORAGE_CLASSES, "fast"))[0]


WEB = {"podSelector": {"matchLabels": {"app": "web"}}}


@pytest.mark.parametrize(
    ("peers", "ports", "declared", "healthy"),
    [
        ([WEB], [80], [8080], False),
        ([WEB], [80], [], False),
        ([WEB | {"namespaceSelector": {}}], [80], [8080], False),
        ([WEB], [8080], [8080], True),
        ([WEB], [80, 8080], [8080], True),
        ([WEB], [80], [80, 8080], True),
        ([], [80], [8080], True),
        ([WEB, {"ipBlock": {"cidr": "192.0.2.0/24"}}], [80], [8080], True),
    ],
)
async def test_an_egress_rule_with_a_services_port_is_named(api, peers, ports, declared, healthy):
    container = {"name": "c", "image": "i", "ports": [{"containerPort": port} for port in declared]}
    for app in "web", "client":
        await make(api, PODS, app, {"app": app}, spec={"containers": [container]})
    service = {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]}
    await make(api, SERVICES, "web", spec=service)
    rules = [
        {"to": peers, "ports": [{"port": port} for port in ports]},
        {"ports": [{"port": 53, "protocol": "UDP"}]},
    ]
    spec = {"podSelector": {"matchLabels": {"app": "client"}}, "policyTypes": ["Egress"], "egress": rules}
    await make(api, NETWORK_POLICIES, "out", spec=spec)

    verdict, text = await ask(api, NETWORK_POLICIES, "out")
    assert verdict == healthy
    assert healthy or "change spec.egress[0].ports[0].port to 8080" in text
