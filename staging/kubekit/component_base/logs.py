"""klog's flags, line format and files, for our own records and those of libraries alike."""

import contextlib
import json
import logging
import os
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, TextIO

from pydantic import BeforeValidator, NonNegativeInt

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.klog import set_verbosity
from kubekit.component_base.options import Options, Period, flag

_SEVERITIES = {
    "INFO": logging.INFO,
    "WARNING": logging.WARNING,
    "ERROR": logging.ERROR,
    "FATAL": logging.FATAL,
}
# These log every request at the INFO level.
_CHATTY_LIBRARIES = ("httpx", "uvicorn", "websockets")


def _severity_name(text: str) -> str:
    return dict(zip("0123", _SEVERITIES, strict=True)).get(text, text.upper())


Severity = Annotated[Literal["INFO", "WARNING", "ERROR", "FATAL"], BeforeValidator(_severity_name)]


class LogOptions(Options):
    """Logging flags"""

    v: NonNegativeInt = flag(0, "How much to log: 2 has each change, 4 each request.")
    vmodule: dict[str, NonNegativeInt] = flag({}, "Verbosity by module, as pattern=N.")
    logging_format: Literal["text", "json"] = flag("text", "klog's lines, or one JSON object a line.")
    logtostderr: bool = flag(True, "Log to standard error and not to files.")
    alsologtostderr: bool = flag(False, "When logging to files, log to standard error as well.")
    stderrthreshold: Severity = flag(
        "ERROR", "When logging to files, this and worse go to standard error too."
    )
    log_dir: Path | None = flag(
        None, "Where log files go with --logtostderr=false; the temporary folder if unset."
    )
    log_flush_frequency: Period = flag("5s", "How often log files are flushed.")


def _quoted(value: object) -> str:
    if isinstance(value, bool | int | float):
        return json.dumps(value)
    text = str(value)
    return json.dumps(text, ensure_ascii=not text.isprintable())


class TextFormatter(logging.Formatter):
    """`I0102 15:04:05.000000    1234 file.py:12] "Message" key="value"`"""

    def format(self, record: logging.LogRecord) -> str:
        letter = {"C": "F", "D": "I"}.get(record.levelname[0], record.levelname[0])
        when = time.strftime("%m%d %H:%M:%S", time.localtime(record.created))
        header = f"{letter}{when}.{int(record.created % 1 * 1e6):06d} {record.process:7d}"
        pairs = "".join(f" {key}={_quoted(value)}" for key, value in getattr(record, "values", {}).items())
        line = f"{header} {record.filename}:{record.lineno}] {_quoted(record.getMessage())}{pairs}"
        trace = self.formatException(record.exc_info).splitlines() if record.exc_info else []
        return "\n\t".join([line, *trace])  # indented, so that no line of it looks like a record


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "ts": record.created * 1000,
            "caller": f"{record.filename}:{record.lineno}",
            "msg": record.getMessage(),
        }
        if record.levelno < logging.ERROR:
            entry["v"] = 0
        if record.exc_info:
            entry["stack"] = self.formatException(record.exc_info)
        return json.dumps(
            entry | {k: v for k, v in getattr(record, "values", {}).items() if k not in entry}, default=str
        )


class _SeverityFile(logging.Handler):
    """Holds the records of one severity and worse. Buffered, and made when its first record comes."""

    def __init__(self, directory: Path, program: str, severity: str) -> None:
        super().__init__(_SEVERITIES[severity])
        self._link = directory / f"{program}.{severity}"
        stamp = f"{time.strftime('%Y%m%d-%H%M%S')}.{os.getpid()}"
        self._path = directory / f"{program}.{socket.gethostname()}.log.{severity}.{stamp}"
        self._file: TextIO | None = None

    def open(self) -> TextIO:
        if self._file is None:
            self._file = self._path.open("a", buffering=256 * 1024, encoding="utf-8")
            self._link.unlink(missing_ok=True)
            self._link.symlink_to(self._path.name)
        return self._file

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):  # a full disk must not stop the program
            self.open().write(self.format(record) + "\n")

    def flush(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file.flush()


def init_logs(program: str, options: LogOptions) -> None:
    """Raises ConfigError."""
    handlers = list(_handlers(program, options))
    for handler in handlers:
        handler.setFormatter(JsonFormatter() if options.logging_format == "json" else TextFormatter())
    logging.basicConfig(level=logging.INFO, handlers=handlers, force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False
    for library in _CHATTY_LIBRARIES:
        logging.getLogger(library).setLevel(logging.INFO if options.v >= 6 else logging.WARNING)
    set_verbosity(options.v, options.vmodule)


def flush_logs() -> None:
    for handler in logging.getLogger().handlers:
        handler.flush()


def _handlers(program: str, options: LogOptions) -> Iterator[logging.Handler]:
    stderr = logging.StreamHandler(sys.stderr)
    yield stderr
    if options.logtostderr:
        return
    if not options.alsologtostderr:
        stderr.setLevel(_SEVERITIES[options.stderrthreshold])
    directory = options.log_dir or Path(os.environ.get("TMPDIR", "/tmp"))
    files = [_SeverityFile(directory, program, severity) for severity in _SEVERITIES]
    try:
        directory.mkdir(parents=True, exist_ok=True)
        files[0].open()
    except OSError as error:
        raise ConfigError(f"--log-dir: cannot write in {directory}: {error.strerror}") from None
    yield from files
