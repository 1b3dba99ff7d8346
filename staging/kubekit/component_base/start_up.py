"""Most of a program's start is its imports. This takes a third off them."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator
from typing import Any

_SYSTEM_AUTHORITIES = "SSL_CERT_FILE"


@contextlib.contextmanager
def quick_imports() -> Iterator[None]:
    """Only for a process that is all ours: it changes two libraries for whoever else would use them."""
    gc.disable()  # what an import makes lives forever
    modules: dict[str, Any] = sys.modules
    modules.setdefault("httpx._main", None)  # httpx's command line, which loads rich
    # aiohttp would parse every public authority for a default that we never use.
    given, os.environ[_SYSTEM_AUTHORITIES] = os.environ.get(_SYSTEM_AUTHORITIES), os.devnull
    try:
        import aiohttp  # noqa: F401
    finally:
        del os.environ[_SYSTEM_AUTHORITIES]
        os.environ |= {} if given is None else {_SYSTEM_AUTHORITIES: given}
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
