"""Approving and signing each need a permission for the request's signer, and nobody is made a master."""

from kubekit.api.resources import CERTIFICATE_SIGNING_REQUESTS as REQUESTS
from kubekit.apiserver.admission import Plugin, Write
from kubekit.apiserver.request import Target
from kubekit.pki.requests import CLIENT_SIGNER, SigningRequest
from kubeling.controlplane.context import ControlPlane


def approval(plane: ControlPlane) -> Plugin:
    async def check(write: Write) -> None:
        if write.updates(REQUESTS, "approval"):
            await _require(plane, write, "approve")

    return Plugin(validate=check)


def signing(plane: ControlPlane) -> Plugin:
    async def check(write: Write) -> None:
        if write.updates(REQUESTS, "status") and write.new.get("status") != write.old.get("status"):
            await _require(plane, write, "sign")

    return Plugin(validate=check)


def subject_restriction(_: ControlPlane) -> Plugin:
    async def check(write: Write) -> None:
        for_a_user = write.creates(REQUESTS) and write.new["spec"]["signerName"] == CLIENT_SIGNER
        if for_a_user and "system:masters" in SigningRequest.from_api(write.new["spec"]).organizations:
            raise write.refusal(f"use of {CLIENT_SIGNER} signer with system:masters group is not allowed")

    return Plugin(validate=check)


async def _require(plane: ControlPlane, write: Write, verb: str) -> None:
    signer = write.old["spec"]["signerName"]
    for name in signer, f"{signer.partition('/')[0]}/*":
        target = Target(verb, group=REQUESTS.group, version="*", resource="signers", name=name)
        if (await plane.access.authorize(write.user, target)).allowed:
            return
    raise write.refusal(f'user not permitted to {verb} requests with signerName "{signer}"')
