"""Who may use the page. It acts with its user's rights, so other users and other sites must stay out."""

import secrets
from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_COOKIE = "kubeling"
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class PageGuard:
    """Trades a one-time token for a cookie, and then announces another token, for another browser."""

    def __init__(self, app: ASGIApp, port: int, announce: Callable[[str], None]) -> None:
        self._app = app
        self._port = port
        self._announce = announce
        self._session = secrets.token_urlsafe(32)
        # Browsers send a cookie to every port of its host, a port-forward to a pod too, but only under its path.
        self._root = f"/{secrets.token_hex(8)}"
        self._renew_token()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        handler = self._answer(Request(scope)) or self._app
        await handler({**scope, "root_path": self._root}, receive, send_with_headers)

    def _answer(self, request: Request) -> Response | None:
        """None lets the request in."""
        host = request.headers.get("host", "")
        if host.partition(":")[0] not in ("127.0.0.1", "localhost"):
            return PlainTextResponse("This page is served only as 127.0.0.1 or localhost.", 403)
        if _same(request.query_params.get("token", ""), self._token):
            self._renew_token()
            response = RedirectResponse(f"{self._root}/", 303)
            response.set_cookie(_COOKIE, self._session, path=f"{self._root}/", httponly=True)
            return response
        if not _same(request.cookies.get(_COOKIE, ""), self._session):
            return PlainTextResponse("Each link works once. Open the latest that `kubeling ui` printed.", 403)
        if request.method != "GET" and request.headers.get("origin") != f"http://{host}":
            return PlainTextResponse("Only the page itself may ask for this.", 403)
        return None

    def _renew_token(self) -> None:
        self._token = secrets.token_urlsafe(24)
        self._announce(f"http://127.0.0.1:{self._port}/?token={self._token}")


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
