"""The simulated programs' logs. They are full of failures that were meant, so they are not printed."""

import contextlib
import logging
from collections.abc import Callable, Iterator

from kubeling.testing.simulation.processes import current_process

Listener = Callable[[str, logging.LogRecord], object]


class _Handler(logging.Handler):
    def __init__(self, listener: Listener) -> None:
        super().__init__()
        self._listener = listener

    def emit(self, record: logging.LogRecord) -> None:
        process = current_process()
        if process and process.alive:
            self._listener(process.program.name, record)


@contextlib.contextmanager
def taking_logs(listener: Listener) -> Iterator[None]:
    """For as long as the block lasts, each line goes to the listener alone, with its program's name."""
    handler = _Handler(listener)
    loggers = [logging.getLogger(name) for name in ("kubekit", "kubeling")]
    before = [(logger.level, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False
    try:
        yield
    finally:
        for logger, (level, propagate) in zip(loggers, before, strict=True):
            logger.removeHandler(handler)
            logger.setLevel(level)
            logger.propagate = propagate
