"""The kind APIService. `controlplane.aggregation` acts on its objects."""

from typing import Any

from kubekit.api.apiregistration_v1 import APIService
from kubekit.api.resources import API_SERVICES
from kubekit.apimachinery import clock, names
from kubekit.apimachinery.field_errors import Errors, invalid, required
from kubekit.apimachinery.objects import condition_of, with_condition
from kubekit.apiserver.admission import Write
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import Column, Strategy
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.webhook_clients import check_service_reference
from kubeling.validation.common import between, fields, needs

_FORMS = fields(
    group=names.dns_subdomain,
    version=names.dns_1035_label,
    groupPriorityMinimum=between(1, 20_000),
    versionPriority=between(1, 1000),
)


def set_availability(api_service: Any, available: bool, reason: str, message: str) -> None:
    condition = {"type": "Available", "status": str(available), "reason": reason, "message": message}
    status = api_service["status"]
    status["conditions"] = with_condition(status.get("conditions", []), condition, clock.timestamp())


def _prepare(write: Write) -> None:
    if "service" not in write.new["spec"] and not write.subresource:
        set_availability(write.new, True, "Local", "Local APIServices are always available")


def _validate(api_service: APIService) -> Errors:
    spec = api_service["spec"]
    wanted = f"{spec.get('version', '')}.{spec.get('group', '')}"
    for key in "name", "generateName":
        if (name := api_service["metadata"].get(key, wanted)) != wanted:
            yield invalid(f"metadata.{key}", name, f'must be `spec.version+"."+spec.group`: "{wanted}"')
    yield from _FORMS(spec, "spec")
    yield from needs(spec, "spec", "version")
    if "group" not in spec and spec.get("version") != "v1":
        yield required("spec.group", "only v1 may have an empty group")
    if "service" not in spec:
        for key in {"caBundle", "insecureSkipTLSVerify"} & spec.keys():
            yield invalid(f"spec.{key}", "", f"local APIs may not have {key}")
        return
    yield from (
        required(f"spec.service.{key}") for key in ("namespace", "name") if key not in spec["service"]
    )
    yield from check_service_reference(spec["service"], "spec.service")
    if spec.get("insecureSkipTLSVerify") and "caBundle" in spec:
        yield invalid("spec.insecureSkipTLSVerify", True, "may not be true if caBundle is present")


def _service(api_service: APIService) -> str:
    service = api_service["spec"].get("service")
    return "{namespace}/{name}".format(**service) if service else "Local"


def _available(api_service: APIService) -> str:
    condition = condition_of(api_service, "Available") or {"status": "Unknown"}
    explained = condition["status"] != "True" and "reason" in condition
    return "{status} ({reason})".format(**condition) if explained else str(condition["status"])


def _strategies(_: ControlPlane) -> Strategies:
    columns = [NAME, Column("Service", _service), Column("Available", _available), AGE]
    return {
        API_SERVICES: Strategy(
            check_name=names.path_segment,
            prepare=_prepare,
            validate=_validate,
            update_needs_version=True,
            columns=columns,
        )
    }


RULES = KindRules(_strategies, defaults={"apiregistration.v1.ServiceReference": constants(port=443)})
