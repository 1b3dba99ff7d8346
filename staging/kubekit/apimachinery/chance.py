"""Chance: the one source of UIDs, generated names, jitter and random choices.

It is the operating system's, which nobody can predict. A test or a simulation puts a seeded one in its place,
and then every run is the same. Keys, nonces and secrets never come from here, so no seed can weaken them.
"""

import contextlib
import uuid
from collections.abc import Iterator
from contextvars import ContextVar
from random import Random, SystemRandom

_UNPREDICTABLE = SystemRandom()
_source: ContextVar[Random] = ContextVar("chance", default=_UNPREDICTABLE)


def source() -> Random:
    return _source.get()


def uid() -> str:
    return str(uuid.UUID(int=source().getrandbits(128), version=4))


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Makes chance repeatable for the block, and for the tasks that it starts."""
    token = _source.set(Random(seed))
    try:
        yield
    finally:
        _source.reset(token)
