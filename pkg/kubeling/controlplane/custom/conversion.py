"""Between the versions of a custom resource: by renaming, or through the definition's webhook."""

from collections.abc import Mapping
from dataclasses import dataclass

from kubekit.api.schema import Schema
from kubekit.apimachinery.costly import attempt, weight_of
from kubekit.apimachinery.decoding import DecodeError, Decoder
from kubekit.apimachinery.errors import InternalError, Unreachable
from kubekit.apimachinery.objects import Object, dig
from kubekit.apiserver.registry.metadata import validate_annotations, validate_labels
from kubeling.controlplane.webhook_clients import REVIEW_VERSIONS, WebhookClients

_WEBHOOK_SECONDS = 30


@dataclass
class Converter:
    webhook_clients: WebhookClients
    # By apiVersion.
    schemas: Mapping[str, Schema]
    webhook: Object | None

    async def from_storage(self, wanted: str, objects: list[Object]) -> list[Object]:
        """Defaults are filled in on the way, since the definition may be newer than the objects."""
        defaulted = await attempt(weight_of(objects), self._all_decoded, objects, True)
        return await self.convert(wanted, defaulted)

    async def to_storage(self, wanted: str, objects: list[Object]) -> list[Object]:
        return await self.convert(wanted, objects, with_defaults=True)

    async def convert(self, wanted: str, objects: list[Object], with_defaults: bool = False) -> list[Object]:
        others = [obj for obj in objects if obj["apiVersion"] != wanted]
        if not others:
            return objects
        try:
            if self.webhook:
                converted = await self._ask(self.webhook, wanted, others)
            else:
                converted = [obj | {"apiVersion": wanted} for obj in others]
            decoded = iter(await attempt(weight_of(others), self._all_decoded, converted, with_defaults))
            return [obj if obj["apiVersion"] == wanted else next(decoded) for obj in objects]
        except (Unreachable, DecodeError) as error:
            subject = "{apiVersion}, Kind={kind}".format(**others[0])
            raise InternalError(f"conversion webhook for {subject} failed: {error}") from None

    def _all_decoded(self, objects: list[Object], with_defaults: bool) -> list[Object]:
        return [self._decoded(obj, with_defaults) for obj in objects]

    def _decoded(self, obj: Object, with_defaults: bool) -> Object:
        schema = self.schemas.get(obj["apiVersion"])
        decoder = Decoder({} if with_defaults else None, is_stored=True)
        return decoder.decode(schema, obj) if schema else obj

    async def _ask(self, webhook: Object, wanted: str, objects: list[Object]) -> list[Object]:
        version = next(each for each in webhook["conversionReviewVersions"] if each in REVIEW_VERSIONS)
        response = await self.webhook_clients.review(
            webhook["clientConfig"],
            f"apiextensions.k8s.io/{version}",
            "ConversionReview",
            {"desiredAPIVersion": wanted, "objects": objects},
            _WEBHOOK_SECONDS,
        )
        if dig(response, "result", "status") != "Success":
            raise Unreachable(dig(response, "result", "message") or "response.result.status is not Success")
        converted = response.get("convertedObjects")
        if type(converted) is not list or len(converted) != len(objects):
            raise Unreachable(f"it did not return {len(objects)} objects")
        return [self._accepted(new, old, wanted) for new, old in zip(converted, objects, strict=True)]

    def _accepted(self, new: Object, old: Object, wanted: str) -> Object:
        """Of the metadata, a webhook may change only labels and annotations."""
        if (dig(new, "apiVersion"), dig(new, "kind")) != (wanted, old["kind"]):
            raise Unreachable(f"it did not return a {old['kind']} of {wanted}")
        metadata = self._decoded(new, with_defaults=False)["metadata"]
        kept = dict(old["metadata"])
        for key in "name", "namespace", "uid":
            if metadata.get(key) != kept.get(key):
                raise Unreachable(f"it changed metadata.{key}")
        for key, validate in ("labels", validate_labels), ("annotations", validate_annotations):
            kept[key] = metadata.get(key, {})
            if fault := next(validate(kept[key], f"metadata.{key}"), None):
                raise Unreachable(f"{fault.path}: {fault.message}")
        return new | {"metadata": kept}
