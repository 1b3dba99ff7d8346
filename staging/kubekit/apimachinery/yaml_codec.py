"""YAML as Kubernetes reads it: another spelling of JSON, with bounds on what a small file can become."""

import codecs
import contextlib
import math
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any

import orjson
import yaml

from kubekit.apimachinery.costly import load_json
from kubekit.apimachinery.yaml_scalars import LONGEST_NUMBER, TRUTH_VALUES, number_in

MAX_DEPTH = 200
MAX_ALIASED_SIZE = 3 * 2**20
_TAG = "tag:yaml.org,2002:"
_NOT_IN_JSON = ("timestamp", "value", "merge")


class _Resolver(yaml.resolver.Resolver):
    """Decides what an unquoted word is. For writing too, so that text is quoted wherever it must be."""

    def resolve(self, kind: type[yaml.Node], value: str | None, implicit: Any) -> Any:
        if value is not None and kind is yaml.ScalarNode and implicit[0]:
            if len(value) > LONGEST_NUMBER:
                return self.DEFAULT_SCALAR_TAG
            if value in TRUTH_VALUES:
                return _TAG + "bool"
            if number_in(value) is not None:
                return _TAG + ("float" if "." in value else "int")
        return super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]


class _Dumper(yaml.CSafeDumper, _Resolver):
    pass


class _Loader(yaml.CSafeLoader, _Resolver):
    """Leaves dates, a bare `=` and `12:30` as strings."""

    on_duplicate: Callable[[int, str], None] | None = None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Of two equal keys the last one counts."""
        mapping = super().construct_mapping(node, deep)
        if self.on_duplicate and len(mapping) < len(node.value):
            seen = set()
            for key, _ in node.value:
                if key.value in seen:
                    self.on_duplicate(key.start_mark.line + 1, key.value)
                seen.add(key.value)
        return mapping

    def construct_text(self, node: yaml.ScalarNode) -> object:
        return node.value

    def construct_truth(self, node: yaml.ScalarNode) -> object:
        return TRUTH_VALUES[node.value]

    def construct_number(self, node: yaml.ScalarNode) -> object:
        if node.value.lower().lstrip("+-") in (".inf", ".nan"):
            raise ValueError(f"line {node.start_mark.line + 1}: {node.value} has no JSON form")
        number = number_in(node.value)
        return node.value if number is None else number

    def construct_binary(self, node: yaml.ScalarNode) -> object:
        return self.construct_yaml_binary(node).decode(errors="replace")


for _name in _NOT_IN_JSON:
    _Loader.add_constructor(_TAG + _name, _Loader.construct_text)
_Loader.add_constructor(_TAG + "bool", _Loader.construct_truth)
_Loader.add_constructor(_TAG + "int", _Loader.construct_number)
_Loader.add_constructor(_TAG + "float", _Loader.construct_number)
_Loader.add_constructor(_TAG + "binary", _Loader.construct_binary)


def load_all(
    text: str | bytes, max_values: float = math.inf, on_duplicate: Callable[[int, str], None] | None = None
) -> list[Any]:
    """The documents of a stream, without the empty ones. Raises ValueError, which names the line.

    `on_duplicate` is called with the line and the key, whenever a map has a key for the second time.
    """
    try:
        _check_bounds(text, max_values)
        loader = _Loader(text)
        loader.on_duplicate = on_duplicate
        documents = []
        while loader.check_data():  # type: ignore[no-untyped-call]
            if (document := loader.get_data()) is not None:
                documents.append(document)
        # Through JSON: keys become strings, and aliases become copies.
        plain: list[Any] = load_json(orjson.dumps(documents, option=orjson.OPT_NON_STR_KEYS))
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{where}{error.problem}") from None
    except (yaml.YAMLError, TypeError, LookupError) as error:
        raise ValueError(" ".join(str(error).split())) from None
    return plain


def load(text: str | bytes) -> Any:
    """The first document, or None. JSON is accepted too. Raises ValueError."""
    try:
        return orjson.loads(text.removeprefix(codecs.BOM_UTF8) if isinstance(text, bytes) else text)
    except orjson.JSONDecodeError:
        return next(iter(load_all(text)), None)


def load_file(path: Path) -> Any:
    """Raises ValueError, which names the file."""
    try:
        return load(path.read_bytes())
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def line_of(text: bytes, path: Iterable[str | int]) -> int:
    """The line of the value at a path of keys and indexes, or of as much of the path as exists."""
    line = 0
    with contextlib.suppress(yaml.YAMLError, LookupError):
        node = yaml.compose(text, _Loader)
        for step in path:
            if isinstance(node, yaml.MappingNode):
                marked, node = {key.value: (key, value) for key, value in node.value}[step]
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                marked = node = node.value[step]
            else:
                break
            line = marked.start_mark.line
    return line + 1


def dump(value: Any) -> str:
    return yaml.dump(load_json(orjson.dumps(value)), Dumper=_Dumper, allow_unicode=True)


def _check_bounds(text: str | bytes, max_values: float) -> None:
    """Measures nesting and alias expansion on the event stream, before anything is built."""
    size = values = aliased = 0
    # The size and the number of values that each anchor stands for.
    of_anchor: dict[str | None, tuple[int, int]] = {}
    open_collections: list[tuple[str | None, int, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            of_anchor[event.anchor] = len(event.value) + 1, 1
            size += len(event.value) + 1
            values += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, size, values))
            size += 1
            values += 1
            if len(open_collections) > MAX_DEPTH:
                raise ValueError(f"nested more than {MAX_DEPTH} levels deep")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before, values_before = open_collections.pop()
            of_anchor[anchor] = size - size_before, values - values_before
        elif isinstance(event, yaml.AliasEvent):
            its_size, its_values = of_anchor.get(event.anchor, (0, 0))
            size += its_size
            values += its_values
            aliased += its_size
            if aliased > MAX_ALIASED_SIZE or values > max_values:
                raise ValueError("document contains excessive aliasing")
        if values > max_values:  # the library takes 500 bytes for each
            raise ValueError(f"more than {max_values} keys and values; send it as JSON")
