"""A program's `--config` file: another way to give its settings, which flags override."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.config_files import ConfigError, complaint_of, nearest
from kubekit.apimachinery.objects import Object
from kubekit.component_base.flags import Flag, flags_of
from kubekit.component_base.options import Options

# Settings of the flag groups that every program has.
_COMMON: dict[tuple[str, ...], str] = {
    ("logs", "v"): "logging.verbosity",
    ("logs", "logging_format"): "logging.format",
    ("logs", "log_flush_frequency"): "logging.flushFrequency",
    ("features", "feature_gates"): "featureGates",
}


@dataclass(frozen=True)
class ConfigFormat:
    """Fields go by their dotted paths. A flag names its own field, by being declared with `setting`."""

    api_version: str
    kind: str
    # Valid in upstream's file, and without effect here.
    without_effect: Collection[str]
    # The fields of flags that are not declared with `setting`, by the flag's path.
    other_fields: Mapping[tuple[str, ...], str]
    # Fields that name a file, which is looked for beside this one.
    paths: Collection[str] = ()
    # Fields in which "" is a value, and not a way to ask for the default.
    may_be_empty: Collection[str] = ()

    def fields(self, options: type[Options]) -> dict[str, Flag]:
        fields = {}
        others = {**_COMMON, **self.other_fields}
        for flag in flags_of(options):
            model: Any = options
            for step in flag.path[:-1]:
                model = model.model_fields[step].annotation
            declared = model.model_fields[flag.path[-1]].json_schema_extra or {}
            if name := others.get(flag.path) or declared.get("file"):
                fields[name] = flag
        return fields

    def apply(self, options: Options, path: Path, adapt: Callable[[Object], Object] = dict) -> list[str]:
        """Sets what no flag has set. Returns the fields that have no effect. Raises ConfigError."""
        fields = self.fields(type(options))
        known = {*fields, *self.without_effect}
        ignored = []
        problems = []
        for name, value in _flattened(adapt(self._read(path)), "", known):
            flag = fields.get(name)
            if name not in known:
                problems.append(f"{path}: unknown field {name}{nearest(name, known)}")
            elif self._means_default(name, flag, value):
                continue
            elif flag is None:
                ignored.append(name)
            elif complaint := _assign(options, flag, self._in_context(name, flag, value, path)):
                problems.append(f"{path}: {name}: {complaint}")
        if problems:
            raise ConfigError(*problems)
        return ignored

    def _read(self, path: Path) -> Object:
        try:
            content = yaml_codec.load_file(path)
        except ValueError as error:
            raise ConfigError(f"--config: {error}") from None
        wanted = self.api_version, self.kind
        if (
            not isinstance(content, dict)
            or (content.pop("apiVersion", ""), content.pop("kind", "")) != wanted
        ):
            raise ConfigError(
                f"{path}: the file must have apiVersion: {self.api_version} and kind: {self.kind}"
            )
        return content

    def _means_default(self, name: str, flag: Flag | None, value: object) -> bool:
        """Installers write zeros for all that they leave alone."""
        if flag is None:
            return value in ("0s", "", 0, None, {}, [])
        zero_duration = flag.shape == "duration" and value in ("0s", "0", 0)
        return value is None or zero_duration or (value == "" and name not in self.may_be_empty)

    def _in_context(self, name: str, flag: Flag, value: Any, file: Path) -> Any:
        if name in self.paths and isinstance(value, str) and value:
            return str(file.resolve().parent / value)
        # A bare number is nanoseconds, as in Go.
        return value / 1e9 if flag.shape == "duration" and type(value) is int else value


def _flattened(content: Object, prefix: str, known: set[str]) -> Iterator[tuple[str, Any]]:
    for key, value in content.items():
        name = prefix + key
        if isinstance(value, dict | None) and any(field.startswith(f"{name}.") for field in known):
            yield from _flattened(value or {}, f"{name}.", known)
        else:
            yield name, value


def _assign(options: Options, flag: Flag, value: object) -> str | None:
    holder: Any = options
    for step in flag.path[:-1]:
        holder = getattr(holder, step)
    name = flag.path[-1]
    given = getattr(holder, name) if name in holder.model_fields_set else None
    if given is not None and name != "feature_gates":
        return None
    try:
        parsed = getattr(type(holder).model_validate({name: value}), name)
    except ValidationError as error:
        return complaint_of(error.errors()[0])
    setattr(holder, name, parsed if given is None else parsed | given)
    return None
