"""Keeps a proxied web page's links to its own root leading through the proxy."""

import re
from collections.abc import AsyncIterator
from urllib.parse import quote

_TAG = re.compile(rb"<[a-z][^<>]*+>", re.IGNORECASE)
_ROOT_LINK = re.compile(
    rb"""\s(?:href|src|action|formaction|poster|data|cite)\s*+=\s*+["']?(?=/(?!/))""", re.IGNORECASE
)
_LONGEST_TAG = 16 * 1024


async def with_links_under(prefix: str, page: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Every other byte passes unchanged, and only an unfinished tag is held back."""
    root = quote(prefix, safe="/:%").encode()

    def relinked(tag: re.Match[bytes]) -> bytes:
        return _ROOT_LINK.sub(
            lambda link: link[0] + (b"" if tag[0].startswith(root, link.end()) else root), tag[0]
        )

    held = b""
    async for chunk in page:
        text = held + chunk
        last_tag = text.rfind(b"<", -_LONGEST_TAG)
        end = last_tag if last_tag > text.rfind(b">") else len(text)
        held = text[end:]
        yield _TAG.sub(relinked, text[:end])
    yield held
