"""The insecure port trusts the machine's own programs, but not the web pages that its browser shows."""

import re

from kubekit.apimachinery.errors import Forbidden
from kubekit.apiserver.request import Request, User

_ADMINISTRATOR = User("system:unsecured", ("system:masters", "system:authenticated"))
_LOOPBACK_HOST = re.compile(r"(?:localhost|127(?:\.[0-9]{1,3}){3}|\[::1\])(?::[0-9]+)?", re.IGNORECASE)


async def local_administrator(request: Request) -> User:
    # A page whose own name has been pointed at 127.0.0.1 gives itself away by that name.
    host = request.headers.get("host", "localhost")
    if not _LOOPBACK_HOST.fullmatch(host):
        raise Forbidden(
            "the insecure port answers only requests whose Host is localhost or a loopback address"
        )
    own_origin = f"http://{host}"
    from_elsewhere = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if from_elsewhere or request.headers.get("origin", own_origin) != own_origin:
        raise Forbidden("the insecure port refuses requests that a web page of another origin sends")
    return _ADMINISTRATOR
