"""Configuration files as pydantic models, with errors that name the file and the field."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.times import parse_duration

M = TypeVar("M", bound=BaseModel)


class ConfigError(Exception):
    """Something that the operator must correct. A program prints each problem and exits with 1."""

    def __init__(self, *problems: str) -> None:
        super().__init__("; ".join(problems))
        self.problems = problems


class ConfigModel(BaseModel):
    """A part of a file with camelCase keys, in which an unknown key is an error."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", defer_build=True)


def _seconds(value: object) -> object:
    return parse_duration(value) if isinstance(value, str) else value


# Written `1m30s`; held as seconds.
Duration = Annotated[float, BeforeValidator(_seconds), "duration"]


def load_config(model: type[M], path: Path) -> M:
    """Reads YAML or JSON. Raises ConfigError with every problem."""
    try:
        content = yaml_codec.load_file(path)
    except ValueError as error:
        raise ConfigError(str(error)) from None
    return validate_config(model, {} if content is None else content, str(path))


def validate_config(model: type[M], content: object, source: str) -> M:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise ConfigError(*(f"{source}: {_explain(model, detail)}" for detail in error.errors())) from None


def complaint_of(detail: ErrorDetails) -> str:
    return detail["msg"].removeprefix("Value error, ")


def nearest(word: str, known: Iterable[str]) -> str:
    """A hint to append to a message about an unknown word; empty when nothing is close."""
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=0.7)
    return f" (did you mean {close[0]}?)" if close else ""


def _explain(model: type[BaseModel], detail: ErrorDetails) -> str:
    where = ".".join(map(str, detail["loc"]))
    if detail["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        known = {
            key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())
        }
        unknown = str(detail["loc"][-1])
        return f"unknown field {where}{nearest(unknown, known - {unknown})}"
    return f"{where}: {complaint_of(detail)}" if where else complaint_of(detail)
