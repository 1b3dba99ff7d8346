"""The `token` subresource of a service account."""

from typing import Any

from starlette.types import ASGIApp

from kubekit.api.resource import Resource
from kubekit.api.resources import NODES, PODS, SECRETS, SERVICE_ACCOUNTS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import BadRequest, Conflict, Invalid, NotFound
from kubekit.apimachinery.field_errors import invalid
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.times import format_time
from kubekit.apiserver.endpoints.bodies import read_object, write_of
from kubekit.apiserver.endpoints.rendering import respond_with_value
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.request import Request
from kubeling.controlplane.context import ControlPlane

_BINDABLE: dict[str, Resource[Any]] = {"Pod": PODS, "Secret": SECRETS, "Node": NODES}
# How long a token lasts, in seconds.
_SHORTEST = 600
_USUAL = 3600
_LONGEST = 2**32


async def request_token(plane: ControlPlane, request: Request) -> ASGIApp:
    api = plane.api
    issuer = plane.access.account_tokens
    if issuer is None or issuer.signing_key is None:
        raise NotFound("this server issues no tokens: it has no --service-account-signing-key-file")
    write = write_of(request, api.kind_of(SERVICE_ACCOUNTS))
    write.new = await read_object(request, "authentication.v1.TokenRequest", "authentication.k8s.io/v1")
    write.new["spec"].setdefault("expirationSeconds", _USUAL)
    await api.admission.mutate(write)
    asked = write.new
    spec = asked["spec"]
    for key, own in ("name", write.name), ("namespace", write.namespace):
        if asked["metadata"].setdefault(key, own) != own:
            raise BadRequest(f"the {key} of the TokenRequest does not match the service account's")
    account = await api.get(SERVICE_ACCOUNTS, write.namespace, write.name)
    seconds = spec.setdefault("expirationSeconds", _USUAL)
    if not _SHORTEST <= seconds <= _LONGEST:
        limit = "less than 10 minutes" if seconds < _SHORTEST else "larger than 2^32 seconds"
        error = invalid("spec.expirationSeconds", seconds, f"may not specify a duration {limit}")
        raise Invalid.of("authentication.k8s.io", "TokenRequest", "", [error])
    await api.admission.validate(write)
    spec["audiences"] = spec.get("audiences") or list(plane.access.tokens.own_audiences)
    if issuer.longest and seconds > issuer.longest:
        spec["expirationSeconds"] = int(issuer.longest)
        request.warnings.append(
            f"requested expiration of {seconds} seconds shortened to {issuer.longest:.0f} seconds"
        )
    bound = await _bound_objects(api, write.namespace, write.name, spec.get("boundObjectRef"))
    token, expires = issuer.issue(account, spec["audiences"], spec["expirationSeconds"], bound)
    asked["metadata"]["creationTimestamp"] = clock.timestamp()
    asked["status"] = {"token": "" if write.dry_run else token, "expirationTimestamp": format_time(expires)}
    return await respond_with_value(request, asked, 201)


async def _bound_objects(api: Api, namespace: str, account: str, reference: Object | None) -> Object:
    """As the token's claims name them."""
    if reference is None:
        return {}
    kind = reference.get("kind", "")
    name = reference.get("name", "")
    if kind not in _BINDABLE or reference.get("apiVersion", "v1") != "v1":
        raise BadRequest(f"cannot bind a token to a {kind!r}: only to a v1 Pod, Secret or Node")
    obj = await api.get(_BINDABLE[kind], namespace, name)
    if reference.get("uid") not in (None, obj["metadata"]["uid"]):
        raise Conflict.of(_BINDABLE[kind], name, "the UID in the bound object reference is not the object's")
    bound = {kind.lower(): {"name": name, "uid": obj["metadata"]["uid"]}}
    if kind == "Pod":
        if (its_own := obj["spec"].get("serviceAccountName", "")) != account:
            raise BadRequest(
                f'cannot bind token for serviceaccount "{account}" to pod running with different'
                f' serviceaccount name "{its_own}"'
            )
        if node_name := obj["spec"].get("nodeName"):
            node = api.cache.collection(api.kind_of(NODES).collection).get("", node_name)
            bound["node"] = {"name": node_name} | ({"uid": node.decode()["metadata"]["uid"]} if node else {})
    return bound
