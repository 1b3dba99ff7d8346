"""`/logs/`: the node's /var/log, as a file server. `kubectl get --raw /api/v1/nodes/NAME/proxy/logs/` reads it.

A pod that mounts /var/log can put a link there to any file of the node. So a path is opened first, and then we ask
the kernel what we have opened: only what really lies in the folder is served.
"""

import asyncio
import html
import os
import stat
from collections.abc import AsyncIterator
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse

from kubekit.apimachinery.errors import NotFound

NODE_LOGS = Path("/var/log")
_PIECE_BYTES = 64 * 1024
# A log is anybody's text. A browser must not take it for a page.
_AS_TEXT = {"content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff"}


def node_log_routes(root: Path = NODE_LOGS) -> APIRouter:
    router = APIRouter()

    @router.get("/logs")
    @router.get("/logs/{path:path}")
    async def node_logs(request: Request) -> Response:
        path = request.path_params.get("path", "")
        try:
            found = await asyncio.to_thread(_open, root, path)
        except (OSError, ValueError):
            raise NotFound(f"the node's logs have no file or folder {path!r}") from None
        if not isinstance(found, list):
            return StreamingResponse(_pieces_of(found), headers=_AS_TEXT)
        if not request.scope["raw_path"].endswith(b"/"):  # which the page's relative links need
            return RedirectResponse(quote(f"./{Path('logs', path).name}/"), 301)
        return HTMLResponse(_page_of(found))

    return router


def _open(root: Path, path: str) -> BinaryIO | list[str]:
    """A file, or the names in a folder. Raises OSError or ValueError."""
    # O_PATH only takes hold of it. Really opening a pipe or a device could block, or do something.
    handle = os.open(root / path, os.O_PATH)
    try:
        held = Path(f"/proc/self/fd/{handle}")
        if not held.readlink().is_relative_to(root.resolve()):
            raise ValueError("it lies outside")
        mode = os.fstat(handle).st_mode
        if stat.S_ISDIR(mode):
            return sorted(
                entry.name + ("/" if entry.is_dir(follow_symlinks=False) else "")
                for entry in os.scandir(held)
            )
        if not stat.S_ISREG(mode):
            raise ValueError("it is not a file")
        return held.open("rb")
    finally:
        os.close(handle)


async def _pieces_of(file: BinaryIO) -> AsyncIterator[bytes]:
    """As much as it has now, so that the answer ends though the log grows."""
    with file:
        left = os.fstat(file.fileno()).st_size
        while piece := await asyncio.to_thread(file.read, min(left, _PIECE_BYTES)):
            left -= len(piece)
            yield piece


def _page_of(names: list[str]) -> bytes:
    links = [f'<a href="{quote(os.fsencode(name))}">{html.escape(name)}</a>\n' for name in names]
    return f"<!doctype html>\n<pre>\n{''.join(links)}</pre>\n".encode(errors="replace")
