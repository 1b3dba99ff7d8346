"""Most of a program's start is its imports. This takes a third off them."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

_SYSTEM_AUTHORITIES = "SSL_CERT_FILE"
# Parts that their libraries can do without.
_UNNEEDED = (
    "httpx._main",  # a command line, which loads rich
    "frozenlist._frozenlist",  # loads the C++ library, for lists that only aiohttp's tracing fills
)
# Its package imports it in any case, and it would load grpcio.
_CRI_STUBS = "cri_api.v1.api_pb2_grpc"


@contextlib.contextmanager
def quick_imports(*, for_client: bool = True) -> Iterator[None]:
    """Only for a process that is all ours: it changes some libraries for whoever else would use them."""
    gc.disable()  # what an import makes lives forever
    modules: dict[str, Any] = sys.modules
    for name in _UNNEEDED:
        modules.setdefault(name, None)
    modules.setdefault(_CRI_STUBS, ModuleType(_CRI_STUBS))
    if for_client:
        _import_aiohttp()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _import_aiohttp() -> None:
    """It would parse every public authority, for a default that we never use."""
    given, os.environ[_SYSTEM_AUTHORITIES] = os.environ.get(_SYSTEM_AUTHORITIES), os.devnull
    try:
        import aiohttp  # noqa: F401
    finally:
        del os.environ[_SYSTEM_AUTHORITIES]
        os.environ |= {} if given is None else {_SYSTEM_AUTHORITIES: given}
