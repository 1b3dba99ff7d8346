"""Admission: plugins that may change a write, and then plugins that may refuse it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from kubekit.api.resource import Resource
from kubekit.apimachinery.errors import Forbidden
from kubekit.apimachinery.objects import Object, dig
from kubekit.apiserver.request import User

SERVER_ITSELF = User("system:apiserver", ("system:masters", "system:authenticated"))


@dataclass(slots=True)
class Write:
    """One attempt to change an object, as admission plugins and the kind's own rules see it."""

    resource: Resource[Any]
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    namespace: str = ""
    name: str = ""
    subresource: str = ""
    user: User = SERVER_ITSELF
    # CreateOptions, UpdateOptions, PatchOptions or DeleteOptions.
    options: Object = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # For the audit log.
    annotations: dict[str, str] = field(default_factory=dict)
    # Who comes to own the fields that change; nobody if empty.
    manager: str = ""
    # Of whatever type the resource has. `new` is None for a deletion, and `old` for a creation.
    new: Any = None
    old: Any = None
    # A step of a request that was admitted as something else, like the deletion that an eviction leads to.
    is_consequence: bool = False
    # Of the old and the new object, for `costly.compute`.
    weight: int = 0
    # The paths at which the client sent an empty list or map. `new` has nothing there.
    emptied: Sequence[str] = ()

    @property
    def dry_run(self) -> bool:
        return bool(self.options.get("dryRun"))

    def creates(self, resource: Resource[Any]) -> bool:
        return self.operation == "CREATE" and not self.subresource and self.resource == resource

    def updates(self, resource: Resource[Any], subresource: str = "") -> bool:
        return self.operation == "UPDATE" and self.subresource == subresource and self.resource == resource

    def refusal(self, why: str, **details: Any) -> Forbidden:
        name = self.name or dig(self.new, "metadata", "generateName", default="")
        return Forbidden.of(self.resource, name, why, **details)


Step = Callable[[Write], Awaitable[None]]


@dataclass(frozen=True)
class Plugin:
    """Either step refuses by raising a StatusError. Only `mutate` may change `write.new`."""

    mutate: Step | None = None
    validate: Step | None = None


class Admission:
    def __init__(self, plugins: Sequence[Plugin] = ()) -> None:
        self._mutators: list[Step] = []
        self._validators: list[Step] = []
        self.extend(plugins)

    def extend(self, plugins: Sequence[Plugin]) -> None:
        self._mutators += [plugin.mutate for plugin in plugins if plugin.mutate]
        self._validators += [plugin.validate for plugin in plugins if plugin.validate]

    async def mutate(self, write: Write, until: Step | None = None) -> None:
        """With `until`, a step runs those before it again."""
        for step in self._mutators:
            if step is until:
                return
            await step(write)

    async def validate(self, write: Write) -> None:
        for step in self._validators:
            await step(write)
