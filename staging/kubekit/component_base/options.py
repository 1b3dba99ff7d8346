"""Declaring flags. An `Options` class is one group of `--help`, and each of its fields one flag.

    class ProxyOptions(Options):
        '''Proxy flags'''

        sync_period: Duration = flag("30s", "How often the rules are checked.")
        logs: LogOptions = group()

A field's type parses and checks one value. `problems` checks values against each other.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from kubekit.apimachinery.config_files import ConfigError, Duration

T = TypeVar("T")


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_default=True, defer_build=True)

    def complete(self) -> None:
        """Fills in what follows from other flags or from files. May raise ConfigError."""

    def problems(self) -> Iterator[str]:
        yield from ()


def flag(default: Any, description: str) -> Any:
    """Write the default as a user would: `"1m"`, not `60`."""
    return Field(default, description=description)


def setting(default: Any, file_field: str, description: str) -> Any:
    """A flag that is also a field of the `--config` file, at the dotted path `file_field`."""
    return Field(default, description=description, json_schema_extra={"file": file_field})


def group(**defaults: Any) -> Any:
    """Includes another group of flags, optionally with other defaults."""
    return Field(default_factory=dict, json_schema_extra={"defaults": defaults})


def _readable(path: Path) -> Path:
    try:
        path.open("rb").close()
    except OSError as error:
        raise ValueError(f"cannot read it: {error.strerror}") from None
    return path


def content_of(path: Path | None) -> bytes:
    """The content of the file that an optional flag names. Empty if the flag is unset."""
    return path.read_bytes() if path else b""


def parse_file(flag_name: str, path: Path, parse: Callable[[bytes], T]) -> T:
    """Turns the parser's ValueError into a ConfigError that names the flag and the file."""
    try:
        return parse(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ConfigError(f"{flag_name}: {path}: {error}") from None


def _positive(seconds: float) -> float:
    if seconds <= 0:
        raise ValueError("must be longer than 0s")
    return seconds


ReadableFile = Annotated[Path, AfterValidator(_readable)]
Period = Annotated[Duration, AfterValidator(_positive)]
Port = Annotated[int, Field(ge=0, le=65535)]
Count = Annotated[int, Field(ge=1)]


def _host_and_port(address: str) -> str:
    split_address(address)
    return address


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) <= 65535):
        raise ValueError("must be an address with a port, such as 127.0.0.1:10249")
    return host.strip("[]") or "0.0.0.0", int(port)


HostPort = Annotated[str, AfterValidator(_host_and_port)]
