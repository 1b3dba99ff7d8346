"""Kinds that need only a short explanation, and all others by the conventions that most of them keep."""

from kubekit.api.core_v1 import ResourceQuota
from kubekit.api.resources import VALIDATING_ADMISSION_POLICIES
from kubekit.apimachinery.objects import Object, dig, has_condition
from kubekit.apimachinery.quantity import Quantity
from kubeling.inside.reader import Reader, title_of
from kubeling.inside.why.backends import why_backend
from kubeling.inside.why.findings import Finding, kubectl, note, told, verdict
from kubeling.inside.why.references import missing, missing_by_convention

_GOOD_WHEN_TRUE = (
    *("Accepted", "Available", "Established", "Healthy", "NamesAccepted"),
    *("Programmed", "Ready", "Reconciled", "ResolvedRefs", "Synced"),
)
_BAD_WHEN_TRUE = ("Degraded", "Denied", "Error", "Failed", "Stalled")
_BAD_PHASES = ("Pending", "Failed", "Lost", "Error", "Degraded")


async def why_any(reader: Reader, obj: Object) -> Finding:
    """It has only a phase, conditions, events and fields that look like references. Its status may have any shape."""
    conditions = dig(obj, "status", "conditions")
    phase = dig(obj, "status", "phase")
    causes = await missing_by_convention(reader, obj)
    if obj["kind"] == "ValidatingAdmissionPolicyBinding":
        causes += await missing(
            reader, VALIDATING_ADMISSION_POLICIES, "", obj["spec"]["policyName"], "spec.policyName"
        )
    fix = "Change what this names, or read the log of the controller for this kind."
    for each in conditions if isinstance(conditions, list) else ():
        name = dig(each, "type")
        true = dig(each, "status") in ("True", True)
        if (name in _GOOD_WHEN_TRUE and not true) or (name in _BAD_WHEN_TRUE and true):
            causes.append(Finding(f"{name} is {each.get('status')}.", told(each), fix=fix))
    healthy = not causes and phase not in _BAD_PHASES
    events = await reader.events(obj)
    latest = await reader.warning(obj) or (events[-1] if events and not healthy else None)
    causes += [note(f"Its latest event: {each.text}") for each in told(latest)]
    state = "reports no trouble" if healthy else "is in trouble"
    return Finding(f"{title_of(obj)} {state}{f': it is {phase}' if phase else ''}.", causes, healthy)


async def why_webhooks(reader: Reader, configuration: Object) -> Finding:
    """A webhook that nothing serves makes the requests that it matches fail, or lets them pass unchecked."""
    causes = []
    for number, webhook in enumerate(configuration.get("webhooks", ())):
        if service := webhook["clientConfig"].get("service"):
            field = f"webhooks[{number}].clientConfig.service"
            port = service.get("port", 443)
            causes += await why_backend(reader, service["namespace"], service["name"], port, field, False)
    return verdict(
        title_of(configuration), causes, "reports no trouble", "has a webhook that cannot be called"
    )


async def why_signing_request(reader: Reader, request: Object) -> Finding:
    finding = await why_any(reader, request)
    if not finding.healthy or request.get("status", {}).get("certificate"):
        return finding
    if has_condition(request, "Approved"):
        text = f"It is approved, but nothing has signed it for {request['spec']['signerName']}."
        fix = "Start that signer, or file it again with a spec.signerName such as kubernetes.io/kube-apiserver-client."
    else:
        text = "Nobody has approved it."
        approve = kubectl("", "certificate", "approve", request["metadata"]["name"])
        fix = f"Check whom it names, and run {approve}."
    return Finding(f"{title_of(request)} has no certificate.", [Finding(text, fix=fix)])


async def why_quota(_: Reader, quota: ResourceQuota) -> Finding:
    status = quota.get("status", {})
    causes = []
    for name, hard in status.get("hard", {}).items():
        used = status.get("used", {}).get(name, "0")
        if Quantity.parse(used) and Quantity.parse(used) >= Quantity.parse(hard):
            fix = f"Raise {name} in spec.hard, or delete something that uses it."
            causes.append(Finding(f"{used} of {hard} {name} are used, so no more is admitted.", fix=fix))
    return verdict(title_of(quota), causes, "has room", "is used up")
