import base64
from datetime import timedelta

import pytest
from tests.integration.trust.callers import signing_request

from kubekit.apimachinery import clock
from kubekit.apimachinery.times import format_time
from kubekit.pki.certificates import issue, new_authority
from kubekit.pki.requests import KUBELET_SERVING_SIGNER
from kubeling.controller.trust.certificates import deadlines_of
from kubeling.lab.control.serving_certificates import asks_for_itself


@pytest.mark.parametrize(
    ("conditions", "certificate_days", "hours"),
    [
        ("", 0, 24),
        ("Denied", 0, 1),
        ("Approved", 0, 24),
        ("Approved Failed", 0, 1),
        ("Approved", 365, 1),
        ("Approved", -0.001, 0),
    ],
)
def test_how_long_a_request_is_kept(conditions, certificate_days, hours):
    now = clock.now()
    status = {
        "conditions": [
            {"type": kind, "status": "True", "lastUpdateTime": format_time(now)}
            for kind in conditions.split()
        ]
    }
    if certificate_days:
        pair = issue(new_authority("test"), "a", client=True, lifetime=timedelta(certificate_days))
        status["certificate"] = base64.b64encode(pair.certificate_pem).decode()
    deadline = min(deadlines_of({"metadata": {"creationTimestamp": format_time(now)}, "status": status}))
    assert round((deadline - now) / 3600) == hours


@pytest.mark.parametrize(
    ("asker", "subject", "hosts", "approved"),
    [
        ("a", "a", ["a", "10.0.0.1"], True),
        ("a", "a", ["a", "kubernetes.default"], False),
        ("a", "a", ["10.0.0.2"], False),
        ("b", "a", ["a"], False),
        ("stranger", "stranger", ["stranger"], False),
    ],
)
def test_the_lab_approves_only_a_nodes_own_name_and_address(asker, subject, hosts, approved):
    usages = "digital signature", "server auth"
    csr = signing_request(
        "x", f"system:node:{subject}", ["system:nodes"], KUBELET_SERVING_SIGNER, hosts, usages
    )
    csr["spec"] |= {"username": f"system:node:{asker}", "groups": ["system:nodes"]}
    assert asks_for_itself(csr, {"a": "10.0.0.1", "b": "10.0.0.2"}.get) == approved
