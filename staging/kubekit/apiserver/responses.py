"""Plain responses, as ASGI applications."""

import asyncio
import json
import re
from collections.abc import Iterable

import orjson
from starlette.types import Receive, Scope, Send

from kubekit.apimachinery.costly import compute
from kubekit.apimachinery.errors import StatusError
from kubekit.apiserver.negotiation import JSON, style_of
from kubekit.apiserver.request import Request

_PIECE_BYTES = 128 * 1024
_BYTES_PER_TURN = 8 * _PIECE_BYTES
_MAX_WARNINGS = 32
_LONGEST_WARNING = 1024
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Response:
    """Lighter than Starlette's, for the path that every API request takes."""

    __slots__ = ("body", "code", "headers")

    def __init__(self, body: bytes, code: int = 200, content_type: str = JSON) -> None:
        self.body = body
        self.code = code
        self.headers = [(b"content-type", content_type.encode())]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = [*self.headers, (b"content-length", b"%d" % len(self.body))]
        await send({"type": "http.response.start", "status": self.code, "headers": headers})
        # In pieces, because a connection's TLS buffers never shrink from the largest write they have seen.
        for start in range(0, len(self.body) or 1, _PIECE_BYTES):
            end = start + _PIECE_BYTES
            await send(
                {
                    "type": "http.response.body",
                    "body": self.body[start:end],
                    "more_body": end < len(self.body),
                }
            )
            if end % _BYTES_PER_TURN == 0:  # `send` waits only for a client that is slow
                await asyncio.sleep(0)


def json_response(value: object, code: int = 200) -> Response:
    return Response(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE), code)


async def error_response(request: Request, error: StatusError) -> Response:
    # Not orjson: a message may quote input that is not valid Unicode.
    status = json.dumps(error.status(), separators=(",", ":"), ensure_ascii=False).encode(errors="replace")
    style = style_of(request)
    response = Response(
        await compute(style.weight_of(status), style.whole, status), error.code, style.media_type
    )
    if delay := error.details.get("retryAfterSeconds"):
        response.headers.append((b"retry-after", b"%d" % delay))
    return response


def warning_headers(warnings: Iterable[str]) -> list[tuple[bytes, bytes]]:
    distinct = list(dict.fromkeys(warnings))[:_MAX_WARNINGS]
    return [(b"warning", b"299 - " + _quoted(text[:_LONGEST_WARNING])) for text in distinct]


def _quoted(text: str) -> bytes:
    r"""In a header's quoted string, a backslash only protects the next character: `\u00e9` is read as `u00e9`."""
    # A header cannot hold a control character, so it is spelled out.
    text = _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    text = text.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{text}"'.encode(errors="replace")
