"""Acting as another user, as the Impersonate-* headers ask. Each part needs a permission of its own."""

from urllib.parse import unquote

from kubekit.apimachinery.errors import BadRequest
from kubekit.apiserver.authentication import authenticated
from kubekit.apiserver.authorization import Authorizer, require
from kubekit.apiserver.request import Request, Target, User
from kubekit.component_helpers.identities import account_groups, split_account_user

_PREFIX = "impersonate-"
_EXTRA = "impersonate-extra-"
_GROUP = "authentication.k8s.io"


def asks_to_impersonate(request: Request) -> bool:
    return _PREFIX in " ".join(request.headers)


async def impersonated(request: Request, authorize: Authorizer) -> User:
    """Raises Forbidden. Removes the headers, so that no proxy passes them on."""
    asked = {name: request.header_values(name) for name in request.headers if name.startswith(_PREFIX)}
    for header in asked:
        del request.headers[header]
    request.scope["headers"] = [
        pair for pair in request.scope["headers"] if not pair[0].startswith(_PREFIX.encode())
    ]
    name, uid = (asked.get(_PREFIX + part, [""])[0] for part in ("user", "uid"))
    groups = tuple(asked.get("impersonate-group", ()))
    extra = {
        unquote(key.removeprefix(_EXTRA)): values for key, values in asked.items() if key.startswith(_EXTRA)
    }
    if not name:
        if groups or uid or extra:
            raise BadRequest("impersonating a group, a uid or an extra needs Impersonate-User too")
        return request.user

    async def check(resource: str, value: str, group: str = "", namespace: str = "", key: str = "") -> None:
        await require(
            authorize, request.user, Target("impersonate", "", group, "v1", resource, key, namespace, value)
        )

    if account := split_account_user(name):
        await check("serviceaccounts", account[1], namespace=account[0])
    else:
        await check("users", name)
    for each in groups:
        await check("groups", each)
    if uid:
        await check("uids", uid, _GROUP)
    for extra_key, values in extra.items():
        for each in values:
            await check("userextras", each, _GROUP, key=extra_key)

    if account and not groups:
        groups = account_groups(account[0])
    if name == "system:anonymous" and "system:unauthenticated" not in groups:
        groups += ("system:unauthenticated",)
    user = User(name, groups, uid, extra)
    return user if "system:unauthenticated" in groups else authenticated(user)
