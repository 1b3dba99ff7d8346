"""MutatingAdmissionWebhook and ValidatingAdmissionWebhook: other servers get to change or refuse a write."""

import base64
from typing import Any

import orjson

from kubekit.api.resource import Resource
from kubekit.api.resources import MUTATING_WEBHOOK_CONFIGURATIONS, VALIDATING_WEBHOOK_CONFIGURATIONS
from kubekit.api.schema import schema_of
from kubekit.apimachinery.costly import compute, weight_of
from kubekit.apimachinery.decoding import DecodeError, Decoder
from kubekit.apimachinery.errors import InternalError, StatusError, Unreachable
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import Object, clone, dig
from kubekit.apimachinery.patch import PatchError
from kubekit.apimachinery.patch.json_patch import apply_json_patch
from kubekit.apimachinery.tasks import gather_all
from kubekit.apiserver.admission import Plugin, Write
from kubekit.cel.errors import CelError
from kubekit.cel.expressions import Environment
from kubekit.cel.interpreter import Scope
from kubeling.controlplane.admission.conditions import OF_AUTHORIZER, OF_REQUEST, all_hold, evaluate
from kubeling.controlplane.admission.reviews import Review, is_hidden_from_webhooks
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.webhook_clients import REVIEW_VERSIONS

log = get_logger(__name__)


def mutating(plane: ControlPlane) -> Plugin:
    webhooks = _Webhooks(plane, MUTATING_WEBHOOK_CONFIGURATIONS)

    async def mutate(write: Write) -> None:
        if not webhooks.all or is_hidden_from_webhooks(write):
            return
        hooks = webhooks.all
        original = write.new
        # By position: the object as each webhook left it that wants to see later changes.
        seen: dict[int, Object] = {}
        for position, hook in enumerate(hooks):
            if await webhooks.call(hook, write) and hook["reinvocationPolicy"] == "IfNeeded":
                seen[position] = write.new
        if write.new == original:
            return
        write.new = clone(write.new)  # the built-in plugins change it in place
        await plane.api.admission.mutate(write, until=mutate)
        for position, left in seen.items():
            if write.new != left:
                await webhooks.call(hooks[position], write)

    return Plugin(mutate=mutate)


def validating(plane: ControlPlane) -> Plugin:
    webhooks = _Webhooks(plane, VALIDATING_WEBHOOK_CONFIGURATIONS)

    async def validate(write: Write) -> None:
        if (
            webhooks.all
            and not is_hidden_from_webhooks(write)
            and (due := [h for h in webhooks.all if webhooks.review(h, write)])
        ):
            await gather_all(webhooks.call(hook, write) for hook in due)

    return Plugin(validate=validate)


class _Webhooks:
    def __init__(self, plane: ControlPlane, resource: Resource[Any]) -> None:
        self._plane = plane
        self._may_patch = resource == MUTATING_WEBHOOK_CONFIGURATIONS
        self._configurations = plane.api.mirror(resource)
        # In the order of their configurations' names.
        self.all: list[Object] = []
        self._environment = Environment(OF_REQUEST | OF_AUTHORIZER)
        self._configurations.on_change(self._reload)

    def _reload(self, *_: object) -> None:
        # A new one, which has forgotten the expressions that are gone.
        self._environment = Environment(OF_REQUEST | OF_AUTHORIZER)
        ordered = sorted(self._configurations.all(), key=lambda each: each["metadata"]["name"])
        self.all = [hook for configuration in ordered for hook in configuration.get("webhooks", ())]

    def review(self, hook: Object, write: Write) -> Review | None:
        return Review.matching(self._plane.api, write, hook.get("rules", ()), hook["matchPolicy"])

    async def call(self, hook: Object, write: Write) -> bool:
        """Returns whether the webhook was for this write. Raises a StatusError to refuse it."""
        review = self.review(hook, write)
        if not review or not await review.is_selected_by(hook):
            return False
        name = hook["name"]
        request = await review.request()
        try:
            if "matchConditions" in hook and not await self._meets_conditions(hook, review, request):
                return False
            response = await self._ask(hook, request)
            patch = self._patch_of(response)
        except (CelError, Unreachable) as error:
            if hook["failurePolicy"] == "Ignore":
                log.warning("Ignoring a webhook that failed", webhook=name, err=str(error))
                return True
            if isinstance(error, CelError):
                raise write.refusal(str(error)) from None
            raise _internal_error(
                f'failed calling webhook "{name}": failed to call webhook: {error}'
            ) from None
        write.warnings += response.get("warnings") or ()
        write.annotations.update(
            {f"{name}/{key}": text for key, text in (response.get("auditAnnotations") or {}).items()}
        )
        if not response.get("allowed"):
            raise _denial(name, response.get("status") or {})
        if patch:
            await _apply(name, review, request["object"], patch)
        return True

    async def _meets_conditions(self, hook: Object, review: Review, request: Object) -> bool:
        conditions = hook["matchConditions"]
        environment = self._environment
        return await evaluate(
            review, request, lambda values: all_hold(conditions, environment, Scope(values))
        )

    async def _ask(self, hook: Object, request: Object) -> Object:
        version = next(each for each in hook["admissionReviewVersions"] if each in REVIEW_VERSIONS)
        response = await self._plane.webhook_clients.review(
            hook["clientConfig"],
            f"admission.k8s.io/{version}",
            "AdmissionReview",
            request,
            hook["timeoutSeconds"],
        )
        try:
            decoded: Object = Decoder().decode(schema_of("admission.v1.AdmissionResponse"), response)
        except DecodeError as error:
            raise Unreachable(f"invalid response: {error}") from None
        return {"patchType": "JSONPatch"} | decoded if version == "v1beta1" else decoded

    def _patch_of(self, response: Object) -> Any:
        if "patch" not in response:
            return None
        if not self._may_patch or response.get("patchType") != "JSONPatch":
            raise Unreachable("invalid response: a patch needs a mutating webhook, and patchType JSONPatch")
        try:
            return orjson.loads(base64.b64decode(response["patch"]))
        except ValueError as error:
            raise Unreachable(f"invalid response: the patch is not JSON: {error}") from None


async def _apply(name: str, review: Review, shown: Object | None, patch: Any) -> None:
    try:
        if shown is None:
            raise PatchError("this operation has no object")
        patched = await compute(weight_of([shown, patch]), apply_json_patch, shown, patch)
        if any(dig(patched, key) != shown[key] for key in ("apiVersion", "kind")):
            raise PatchError("it changes the kind")
        await review.take(patched)
    except (PatchError, DecodeError) as error:
        raise _internal_error(f'the patch of admission webhook "{name}" cannot be applied: {error}') from None


def _internal_error(cause: str) -> InternalError:
    return InternalError(f"Internal error occurred: {cause}", causes=[{"message": cause}])


def _denial(name: str, status: Object) -> StatusError:
    why = status.get("message") or status.get("reason")
    message = f'admission webhook "{name}" denied the request' + (
        f": {why}" if why else " without explanation"
    )
    code = status.get("code", 0)
    denial = StatusError(
        message
    )  # of no subclass, so that the server does not take it for a failure of its own
    denial.code = code if 400 <= code < 600 else 400
    denial.reason = status.get("reason", "")
    denial.details = status.get("details", {})
    return denial
