"""Keeps a proxied web page's links to its own root leading through the proxy."""

import asyncio
import re
import zlib
from collections.abc import AsyncIterator
from urllib.parse import quote

_TAG = re.compile(rb"<[a-z][^<>]*+>", re.IGNORECASE)
_LINK = rb"""(\s(?:href|src|action|formaction|poster|data|cite)\s*+=\s*+["']?)"""
_LONGEST_TAG = 16 * 1024
_PIECE_BYTES = 64 * 1024


async def with_links_under(prefix: str, host: str, page: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """`host` is where the page came from, with its port. A link to there is one to the root too.

    Every other byte passes unchanged, and only an unfinished tag is held back.
    """
    root_link = re.compile(
        rb"%s(?:(?:https?:)?//%s)?(?=/(?!/))" % (_LINK, re.escape(host.encode())), re.IGNORECASE
    )
    root = quote(prefix, safe="/:%").encode()

    def relinked(tag: re.Match[bytes]) -> bytes:
        return root_link.sub(
            lambda link: link[1] + (b"" if tag[0].startswith(root, link.end()) else root), tag[0]
        )

    held = b""
    async for chunk in page:
        text = held + chunk
        last_tag = text.rfind(b"<", -_LONGEST_TAG)
        end = last_tag if last_tag > text.rfind(b">") else len(text)
        held = text[end:]
        yield _TAG.sub(relinked, text[:end])
    yield held


async def unzipped(page: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """In small pieces, since a few bytes of gzip can stand for very many. Raises zlib.error."""
    decompressor = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    async for chunk in page:
        while not decompressor.eof and (piece := decompressor.decompress(chunk, _PIECE_BYTES)):
            yield piece
            chunk = decompressor.unconsumed_tail
            await asyncio.sleep(0)
