"""Structured log calls on top of standard logging: `log.v(2).info("Pod bound", pod=key)`.

A message is a constant, and whatever varies is a keyword. Values are quoted when written, so no
text from a user can forge a line. kubekit.component_base.logs formats and routes the records.
"""

from __future__ import annotations

import logging
from fnmatch import fnmatchcase


class Logger:
    def __init__(self, module: str) -> None:
        self.verbosity = 0
        self._logger = logging.getLogger(module)

    def v(self, level: int) -> Logger:
        return self if level <= self.verbosity else _SILENT

    def info(self, message: str, /, **values: object) -> None:
        if self is not _SILENT:
            self._logger.info(message, extra={"values": values}, stacklevel=2)

    def warning(self, message: str, /, **values: object) -> None:
        self._logger.warning(message, extra={"values": values}, stacklevel=2)

    def error(self, message: str, error: object = None, /, *, trace: bool = False, **values: object) -> None:
        """`trace` adds the exception's traceback: for bugs, not for failures that are expected."""
        if error is not None:
            values = {"err": str(error) or type(error).__name__, **values}
        exception = error if trace and isinstance(error, BaseException) else None
        self._logger.error(message, extra={"values": values}, exc_info=exception, stacklevel=2)


_SILENT = Logger(__name__)
_loggers: dict[str, Logger] = {}
_levels: dict[str, int] = {"*": 0}


def get_logger(module: str) -> Logger:
    logger = _loggers.setdefault(module, Logger(module))
    logger.verbosity = _verbosity_of(module)
    return logger


def set_verbosity(level: int, by_module: dict[str, int]) -> None:
    """A pattern in `by_module` is a glob on a module's dotted name, or on its file name alone."""
    _levels.clear()
    _levels.update(by_module)
    _levels.setdefault("*", level)
    for module in _loggers:
        get_logger(module)


def _verbosity_of(module: str) -> int:
    names = module, module.rpartition(".")[2]
    return next(level for glob, level in _levels.items() if any(fnmatchcase(name, glob) for name in names))
