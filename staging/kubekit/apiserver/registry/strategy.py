"""All that can differ between kinds. A kind with no rules of its own takes `Strategy()`."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Literal

from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, FieldError, immutable
from kubekit.apimachinery.objects import Object, clone, dig
from kubekit.apiserver.admission import Write
from kubekit.apiserver.registry.switched_off import SwitchedOff
from kubekit.apiserver.request import Handler
from kubekit.apiserver.storage.entry import Entry

# The `Any` arguments below are objects of the kind in question.
Validate = Callable[[Any], Iterable[FieldError]]
ValidateChange = Callable[[Any, Any], Iterable[FieldError]]  # new, old
Convert = Callable[[list[Object]], Awaitable[list[Object]]]

_KEPT_METADATA = ("labels", "annotations", "finalizers", "ownerReferences", "deletionTimestamp")


def _no_errors(*_: object) -> Iterable[FieldError]:
    return ()


def spec_of(obj: Object) -> object:
    return obj.get("spec")


def text_at(path: str, absent: str = "") -> Callable[[Any], str]:
    """Reads a dotted path as text, for a column or a field selector."""
    keys = path.split(".")

    def read(obj: Any) -> str:
        value = dig(obj, *keys, default="")
        return str(value).lower() if isinstance(value, bool) else str(value) or absent

    return read


def selectable_paths(*paths: str) -> dict[str, Callable[[Any], str]]:
    return {path: text_at(path) for path in paths}


def immutable_paths(*paths: str) -> ValidateChange:
    def check(new: Any, old: Any) -> Errors:
        for path in paths:
            value = dig(new, *path.split("."))
            if value != dig(old, *path.split(".")):
                yield immutable(path, value)

    return check


@dataclass(frozen=True)
class Column:
    """One column of `kubectl get`."""

    name: str
    cell: Callable[[Any], object]
    type: str = "string"
    wide: bool = False
    format: str = ""
    description: str = ""


@dataclass(frozen=True)
class Part:
    """A subresource, such as `status`, through which a part of the object is updated."""

    # From the object that was sent and the stored one, the object to store. It changes neither.
    take: Callable[[Any, Any], Any]
    validate: ValidateChange = _no_errors
    # How strictly it judges `metadata`: by the rules of every kind, or also by those that its own kind has
    # for finalizers, or also by those for `generateName`.
    checks_metadata: Literal["generally", "finalizers", "wholly"] = "finalizers"
    # Fields of `metadata` that its managers neither come to own nor contest.
    unowned_metadata: tuple[str, ...] = ()


def take_status(new: Any, old: Any) -> Any:
    kept = {key: value for key, value in old.items() if key != "status"}
    return kept | {key: new[key] for key in ("metadata", "status") if key in new}


def with_metadata_kept(new: Any, old: Any) -> Any:
    """The sent object with the stored one's labels, annotations, finalizers and owners, for a `Part.take`."""
    sent = {key: value for key, value in new["metadata"].items() if key not in _KEPT_METADATA}
    kept = {key: value for key, value in old["metadata"].items() if key in _KEPT_METADATA}
    return new | {"metadata": sent | clone(kept)}


def take_status_alone(new: Any, old: Any) -> Any:
    """Unlike `take_status`, it ignores labels and the like."""
    return take_status(with_metadata_kept(new, old), old)


def status_checked_by(check: Callable[[Any, str], Iterable[FieldError]]) -> dict[str, Part]:
    """The `parts` of a kind whose status is judged by itself. `check` is given the status and its path."""
    return {"status": Part(take_status, lambda new, _: check(new.get("status", {}), "status"))}


@dataclass(frozen=True)
class ScaleFields:
    """Where the `scale` subresource finds its values."""

    selector: Callable[[Any], str]
    spec_replicas: tuple[str, ...] = ("spec", "replicas")
    status_replicas: tuple[str, ...] = ("status", "replicas")


@dataclass(frozen=True)
class Conversion:
    """For a served version that may not be the one in which objects are stored."""

    collection: str
    to_storage: Convert
    from_storage: Convert
    # By name in a field selector: the name that the stored version knows it by.
    field_names: Mapping[str, str] = field(default_factory=dict)
    # Whether a field selector must see the converted object, since no renaming of its fields would do.
    selects_late: bool = False
    # Whether `from_storage` would leave an entry as it is, so that its bytes can be sent.
    can_skip: Callable[[Entry], bool] = lambda _: False
    # Whether an entry is in a former storage version, so that even an update without changes rewrites it.
    is_outdated: Callable[[Entry], bool] = lambda _: False


@dataclass(frozen=True)
class Strategy:
    check_name: names.NameCheck = names.dns_subdomain
    # Whether an update checks `generateName` again, though it has no effect by then.
    rechecks_prefix: bool = True
    # Top-level fields that no manager comes to own.
    unowned: tuple[str, ...] = ()
    # Whether a manager also comes to own what its write cannot change, such as `spec` through `status`.
    owns_all_it_sends: bool = False
    # Sets what the server owns in `write.new`, after mutating admission and before validation.
    prepare: Callable[[Write], None] | None = None
    # Fields that are dropped from every write, before `prepare`.
    switched_off: SwitchedOff | None = None
    # What the rules of the types get to see, for an object that implies more than it spells out.
    checked_as: Callable[[Any], Object] = lambda obj: obj
    validate: Validate = _no_errors
    validate_creation: Validate = _no_errors
    validate_update: ValidateChange = _no_errors
    # For rules that need the whole write: they see every subresource's updates, and may add warnings.
    validate_write: Callable[[Write], Iterable[FieldError]] = _no_errors
    # What is valid but probably a mistake. The client gets each as a `Warning` header.
    warn: Callable[[Write], Iterable[str]] | None = None
    # Surrounds a write that needs something unique, such as an address. The block raises if the write fails.
    claims: Callable[[Write], AbstractAsyncContextManager[None]] | None = None
    # What `metadata.generation` counts the changes of; None for a kind without generations.
    generation_of: Callable[[Any], object] | None = None
    first_generation: int = 1
    # Whether even a small object can take long to decode or validate, as one that has CEL to compile.
    is_costly: bool = False
    creates_with_status: bool = False
    create_on_update: bool = False
    update_needs_version: bool = False
    # Nothing acts on objects of this kind, and whoever creates one is told so.
    only_stored: bool = False
    # Go programs compare parts of it byte by byte with their own JSON, which escapes more characters.
    escapes_as_go: bool = False
    # Sent as a warning with every answer.
    deprecation: str = ""

    # The seconds that the object gets, given the seconds that were asked for.
    grace_period: Callable[[Any, int | None], int] | None = None
    # Changes an object that is being marked as deleted. It then gets no grace period and no new generation.
    begin_deletion: Callable[[Any], None] | None = None
    # Whether something besides `metadata.finalizers` keeps the object.
    is_held: Callable[[Any], bool] = lambda _: False
    orphans_by_default: bool = False
    returns_deleted_object: bool = False

    # By name in a field selector: the value of an object. Name and namespace need no entry.
    selectable: Mapping[str, Callable[[Any], str]] = field(default_factory=dict)
    # Most kinds without namespaces take a selector for `metadata.namespace` all the same.
    selects_by_namespace: bool = True
    columns: Sequence[Column] = ()
    # A `status` subresource needs an entry only if it has rules.
    parts: Mapping[str, Part] = field(default_factory=dict)
    scale: ScaleFields | None = None
    # Subresources that do something of their own. "" takes over a resource that is not stored.
    handlers: Mapping[str, Handler] = field(default_factory=dict)
    conversion: Conversion | None = None
