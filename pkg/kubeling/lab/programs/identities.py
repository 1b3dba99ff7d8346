"""The roles and the join token that a cluster's programs need besides the default ones."""

from collections.abc import Iterator, Sequence
from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, SECRETS
from kubekit.apimachinery.objects import Object
from kubekit.component_helpers.identities import BOOTSTRAP_SECRET_TYPE, BOOTSTRAPPERS, NODES_GROUP
from kubekit.controller.rules import parse_rule
from kubeling.lab.programs.table import TABLE, Program

KUBELET_CLIENT = "kube-apiserver-kubelet-client"
JOINING_NODES = f"{BOOTSTRAPPERS}:kubeling"
_APPROVAL = "system:certificates.k8s.io:certificatesigningrequests"


def access_objects(bootstrap_token: str) -> Iterator[tuple[Resource[Any], Object]]:
    """The token comes last: a node that is let in must find its roles in place."""
    yield _binding("kubelet-api-admin", "system:kubelet-api-admin", "User", KUBELET_CLIENT)
    explaining = {"verbs": ["get"], "nonResourceURLs": ["/explain/*"]}
    yield CLUSTER_ROLES, {"metadata": {"name": "kubeling:scheduler-explanations"}, "rules": [explaining]}
    yield _binding("scheduler-explanations", "kubeling:scheduler-explanations", "User", KUBELET_CLIENT)
    yield _binding("node-bootstrap", "system:node-bootstrapper", "Group", JOINING_NODES)
    yield _binding("node-approval", f"{_APPROVAL}:nodeclient", "Group", JOINING_NODES)
    yield _binding("node-renewal", f"{_APPROVAL}:selfnodeclient", "Group", NODES_GROUP)
    yield from program_roles(TABLE)
    yield SECRETS, _token_secret(bootstrap_token)


def program_roles(rows: Sequence[Program]) -> Iterator[tuple[Resource[Any], Object]]:
    """The roles and bindings that these programs' identities ask for."""
    for row in rows:
        program = row.name
        identity = row.identity
        if identity is None:
            continue
        for role in identity.roles:
            yield _binding(f"{program}:{role}", role, "User", identity.user)
        if identity.rules:
            rules = [parse_rule(text) for text in identity.rules]
            yield CLUSTER_ROLES, {"metadata": {"name": f"kubeling:{program}"}, "rules": rules}
            yield _binding(program, f"kubeling:{program}", "User", identity.user)


def _binding(name: str, role: str, kind: str, subject: str) -> tuple[Resource[Any], Object]:
    return CLUSTER_ROLE_BINDINGS, {
        "metadata": {"name": f"kubeling:{name}"},
        "roleRef": {"apiGroup": CLUSTER_ROLES.group, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": CLUSTER_ROLES.group, "kind": kind, "name": subject}],
    }


def _token_secret(token: str) -> Object:
    token_id, secret = token.split(".")
    return {
        "metadata": {"namespace": "kube-system", "name": f"bootstrap-token-{token_id}"},
        "type": BOOTSTRAP_SECRET_TYPE,
        "stringData": {
            "description": "The token with which the lab's nodes join.",
            "token-id": token_id,
            "token-secret": secret,
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": JOINING_NODES,
        },
    }
