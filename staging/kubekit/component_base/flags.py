"""Turns an `Options` class into a click command that reads flags in Go's forms."""

import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar

import click
from pydantic import ValidationError

from kubekit.apimachinery.config_files import ConfigError, complaint_of, nearest
from kubekit.component_base.options import Options
from kubekit.component_base.version import git_version

T = TypeVar("T", bound=Options)


@dataclass(frozen=True)
class Flag:
    name: str
    path: tuple[str, ...]  # of fields, from the outermost Options
    section: str
    shape: str  # "bool", "list", "paths", "map", or a word for one value
    default: Any
    description: str

    @property
    def usage(self) -> str:
        short = "-v, " if self.name == "v" else ""
        return f"{short}--{self.name}" + ("" if self.shape == "bool" else f" {self.shape}")

    @property
    def default_text(self) -> str:
        if isinstance(self.default, list):
            return ",".join(map(str, self.default))
        if isinstance(self.default, dict):
            return ",".join(f"{key}={value}" for key, value in self.default.items())
        return (
            ""
            if self.default is None
            else str(self.default).lower()
            if self.shape == "bool"
            else str(self.default)
        )

    def value_of(self, given: Sequence[str]) -> Any:
        """A repeated list or map flag adds up. For any other, the last one counts."""
        if self.shape == "paths":  # a comma may be part of one
            return list(filter(None, given))
        if self.shape not in ("list", "map"):
            return given[-1]
        items = [item.strip() for text in given for item in text.split(",") if item.strip()]
        if self.shape == "list":
            return items
        if incomplete := [item for item in items if "=" not in item]:
            raise ValueError(f"{incomplete[0]!r} is not of the form key=value")
        return {key.strip(): value.strip() for key, _, value in (item.partition("=") for item in items)}


def flags_of(
    options: type[Options], path: tuple[str, ...] = (), defaults: Mapping[str, Any] | None = None
) -> Iterator[Flag]:
    section = (options.__doc__ or "Flags").strip().splitlines()[0]
    for name, field in options.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Options):
            extra: Any = field.json_schema_extra
            yield from flags_of(field.annotation, (*path, name), extra["defaults"])
        else:
            shape = "duration" if "duration" in field.metadata else _shape_of(field.annotation)
            default = (defaults or {}).get(name, field.default)
            yield Flag(
                name.replace("_", "-"), (*path, name), section, shape, default, field.description or ""
            )


def _shape_of(annotation: Any) -> str:
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin is Annotated and "duration" in arguments:
        return "duration"
    if origin in (Annotated, UnionType, typing.Union):
        return _shape_of(arguments[0])
    if origin is list and _shape_of(arguments[0]) == "path":
        return "paths"
    if origin is Literal:
        return "|".join(map(str, arguments))
    words = {"bool": "bool", "list": "list", "dict": "map", "int": "int", "float": "float", "Path": "path"}
    return words.get((origin or annotation).__name__, "string")


class _Command(click.Command):
    def __init__(self, name: str, summary: str, flags: list[Flag]) -> None:
        parameters: list[click.Parameter] = [
            click.Option([f"--{flag.name}", flag.path[-1]], multiple=True) for flag in flags
        ]
        super().__init__(name, help=summary, params=parameters, context_settings={"terminal_width": 110})
        click.version_option(git_version(), message="Kubernetes %(version)s")(self)
        self.flags = flags

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for flag in self.flags:
            default = f" (default {flag.default_text})" if flag.default_text else ""
            sections.setdefault(flag.section, []).append((flag.usage, flag.description + default))
        sections["Other flags"] = [("-h, --help", "Show this help."), ("--version", "Show the version.")]
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows, col_max=44)


def parse_flags(
    options: type[T], name: str, summary: str, argv: Sequence[str], retired: Mapping[str, str] | None = None
) -> T:
    """Raises ConfigError with every problem, or click's Exit after --help or --version.

    `retired` has advice for flags that no longer exist.
    """
    flags = {flag.name: flag for flag in flags_of(options)}
    arguments, problems = _normalized(argv, flags, retired or {})
    given = _Command(name, summary, list(flags.values())).make_context(name, arguments).params
    values: dict[str, Any] = {}
    faulty: dict[str, str] = {}
    for flag in flags.values():
        try:
            if given[flag.path[-1]]:
                values[flag.name] = flag.value_of(given[flag.path[-1]])
        except ValueError as error:
            faulty[flag.name] = str(error)
    try:
        parsed = _validated(options, flags, values)
    except ValidationError as error:
        for detail in error.errors():
            flag = next(flag for flag in flags.values() if detail["loc"][: len(flag.path)] == flag.path)
            faulty.setdefault(flag.name, complaint_of(detail))
        # The faulty flags fall back on their defaults, so that the rest can still be checked.
        parsed = _validated(
            options, flags, {key: value for key, value in values.items() if key not in faulty}
        )
    for flag_name, complaint in faulty.items():
        problems.append(
            f"invalid value {given[flags[flag_name].path[-1]][-1]!r} for --{flag_name}: {complaint}"
        )
    consequences = tuple(f"--{flag_name} " for flag_name in faulty)
    problems += [p for p in _problems_of(parsed) if not any(mention in p + " " for mention in consequences)]
    if problems:
        raise ConfigError(*problems)
    return parsed


def _validated(options: type[T], flags: Mapping[str, Flag], values: Mapping[str, Any]) -> T:
    tree: dict[str, Any] = {}
    for flag in flags.values():
        branch = tree
        model = typing.cast(Any, options)
        for step in flag.path[:-1]:
            branch = branch.setdefault(step, {})
            model = model.model_fields[step].annotation
        # A field is left unset where it can be: `model_fields_set` tells what the user gave.
        if flag.name in values or flag.default != model.model_fields[flag.path[-1]].default:
            branch[flag.path[-1]] = values.get(flag.name, flag.default)
    return options.model_validate(tree)


def _problems_of(options: Options) -> Iterator[str]:
    try:
        options.complete()
    except ConfigError as error:
        yield from error.problems
    yield from options.problems()
    for _, value in options:
        if isinstance(value, Options):
            yield from _problems_of(value)


def _normalized(
    argv: Sequence[str], flags: Mapping[str, Flag], retired: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Rewrites every flag as `--name=value`, which click reads as Go does. Returns those and the problems."""
    arguments = []
    problems = []
    rest = list(reversed(argv))
    while rest:
        word = rest.pop()
        if word.startswith("-v") and word[2:].isdigit():
            word = f"--v={word[2:]}"
        name, equals, value = word.lstrip("-").partition("=")
        name = name.replace("_", "-")
        if not word.startswith("-") or not name:
            problems.append(f"unexpected argument {word!r}: this program takes only flags")
        elif name in ("h", "help", "version"):
            if value != "false":
                arguments.append("--version" if name == "version" else "--help")
        elif name not in flags:
            advice = (
                f": {retired[name]}" if name in retired else nearest(f"--{name}", (f"--{n}" for n in flags))
            )
            problems.append(f"unknown flag: --{name}{advice}")
            if not equals and rest and not rest[-1].startswith("-"):
                rest.pop()
        elif equals or flags[name].shape == "bool":
            arguments.append(f"--{name}={value if equals else 'true'}")
        elif rest:
            arguments.append(f"--{name}={rest.pop()}")
        else:
            problems.append(f"flag needs an argument: --{name}")
    return arguments, problems
