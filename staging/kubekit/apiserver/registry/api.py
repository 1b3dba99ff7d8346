"""The served kinds, and the way in for parts of the server that read or write objects themselves."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from fastapi import APIRouter

from kubekit.api.resource import Resource, T
from kubekit.apimachinery.costly import compute, weight_of
from kubekit.apimachinery.objects import Object, clone
from kubekit.apiserver.admission import Admission, Write
from kubekit.apiserver.authorization import Authorizer, allow_authenticated, require
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.reads import get_entry
from kubekit.apiserver.registry.writes import Writer
from kubekit.apiserver.request import Handler, Request
from kubekit.apiserver.storage.cache import Cache
from kubekit.apiserver.storage.mirror import Mirror


@dataclasses.dataclass
class Delegate:
    """A group version that another server serves."""

    handler: Handler
    # Its rows for aggregated discovery, or None while that server does not answer.
    resources: list[Object] | None = None
    has_openapi: bool = False


class Priority(NamedTuple):
    """The higher comes first in discovery. Of two groups with the same resource, a client takes the first."""

    of_group: int
    of_version: int


class Api:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.admission = Admission()
        self.writer = Writer(cache, self.admission, self.versions_of)
        # By (group, version, plural).
        self.kinds: dict[tuple[str, str, str], Kind] = {}
        # Rises with every change to `kinds`, for whoever keeps something derived from them.
        self.kinds_version = 0
        self.authorizer: Authorizer = allow_authenticated
        # By (group, version): what other servers serve through this one. It hides kinds of the same version.
        self.delegates: dict[tuple[str, str], Delegate] = {}
        # Is given a group and a version.
        self.priority_of: Callable[[str, str], Priority] = lambda _group, _version: Priority(0, 0)
        self._by_collection: dict[str, list[Kind]] = {}
        # By collection: versions that a definition has, but does not serve.
        self.unserved: dict[str, list[Kind]] = {}
        # Routes besides those of resources, discovery and health.
        self.routers: list[APIRouter] = []
        # By name: what `GET OBJECT?view=NAME` answers in the object's place, to whoever may get the object.
        self.views: dict[str, Handler] = {}
        self._mirrors: dict[Resource[Any], Mirror[Any]] = {}

    def install(self, kind: Kind) -> None:
        self.kinds[_identity(kind.resource)] = kind
        self.kinds_version += 1
        self._by_collection.setdefault(kind.collection, []).append(kind)
        if selectable := kind.strategy.selectable if not kind.strategy.conversion else None:
            fields = selectable.items()
            self.cache.collection(kind.collection).select_by(
                lambda obj: {name: of(obj) for name, of in fields}
            )

    def uninstall(self, kind: Kind) -> None:
        del self.kinds[_identity(kind.resource)]
        self._by_collection[kind.collection].remove(kind)
        self.kinds_version += 1

    async def authorize_creation(self, request: Request) -> None:
        """For an update or an apply that turns out to create its object."""
        target = dataclasses.replace(request.target, verb="create")
        await require(self.authorizer, request.user, target)

    async def admit_connection(self, request: Request, kind: str, options: Object) -> Object:
        """For exec, proxy and their like. `kind` is that of the options. Returns them as admission has left them."""
        target = request.target
        resource = self.kinds[target.group, target.version, target.resource].resource
        write = Write(resource, "CONNECT", target.namespace, target.name, target.subresource, request.user)
        write.warnings = request.warnings
        write.annotations = request.annotations
        write.new = {"apiVersion": "v1", "kind": kind, **options}
        await self.admission.mutate(write)
        await self.admission.validate(write)
        admitted: Object = write.new
        return admitted

    def kind_of(self, resource: Resource[Any]) -> Kind:
        return self.kinds[_identity(resource)]

    def kinds_stored_with(self, kind: Kind) -> Sequence[Kind]:
        """Every served version of the same objects."""
        return self._by_collection.get(kind.collection, ())

    def versions_of(self, kind: Kind) -> Sequence[Kind]:
        """Also those that are no longer served, since their managers still own fields."""
        return [*self.kinds_stored_with(kind), *self.unserved.get(kind.collection, ())]

    def mirror(self, resource: Resource[T]) -> Mirror[T]:
        if resource not in self._mirrors:
            self._mirrors[resource] = Mirror(self.cache, resource)
        return self._mirrors[resource]

    async def get(self, resource: Resource[T], namespace: str, name: str) -> T:
        """The current object, as a copy of the caller's own. Raises NotFound."""
        kind = self.kind_of(resource)
        return cast(T, await kind.object_of(await get_entry(self.cache, kind, namespace, name)))

    async def create(self, resource: Resource[T], obj: T) -> T:
        kind = self.kind_of(resource)
        write = Write(resource, "CREATE", obj["metadata"].get("namespace", ""))
        return cast(T, await kind.object_of(await self.writer.create(kind, write, kind.normalized(obj))))

    async def update(
        self,
        resource: Resource[T],
        namespace: str,
        name: str,
        change: Callable[[T], object],
        subresource: str = "",
    ) -> T:
        """`change` edits a copy of the current object in place, again if another write comes between."""
        kind = self.kind_of(resource)

        async def edit(old: Object) -> Object:
            weight = weight_of(old)
            new = cast(T, await compute(weight, clone, old))
            change(new)
            return await compute(weight, kind.normalized, new)

        entry = await self.writer.update(kind, Write(resource, "UPDATE", namespace, name, subresource), edit)
        return cast(T, await kind.object_of(entry))

    async def delete(
        self, resource: Resource[Any], namespace: str, name: str, options: Object | None = None
    ) -> None:
        write = Write(resource, "DELETE", namespace, name, options=options or {})
        await self.writer.delete(self.kind_of(resource), write)


def _identity(resource: Resource[Any]) -> tuple[str, str, str]:
    return resource.group, resource.version, resource.plural
