"""Why a Service does not answer: its selector, its pods, its ports, or a policy."""

from kubekit.api.core_v1 import Pod, Service
from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.api.resources import PODS, SERVICES
from kubekit.apimachinery.objects import Object, controller_of, key_of, labels_of
from kubekit.apimachinery.selectors import Selector
from kubekit.component_helpers.pods import is_active, is_ready
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.endpoints import endpoints_of, identity_of, is_serving, selected_by, slices_of
from kubeling.inside.why.findings import MOST_NAMED, Finding, counted, some, told, verdict
from kubeling.inside.why.pods import why_pods
from kubeling.inside.why.policies import closed_to_all
from kubeling.inside.why.ports import number_of, port_trouble
from kubeling.inside.why.references import missing
from kubeling.inside.why.selection import why_none_selected

_SERVICE_LABEL = "kubernetes.io/service-name"


async def why_service(reader: Reader, service: Service) -> Finding:
    title = title_of(service)
    spec = service["spec"]
    if spec.get("type") == "ExternalName":
        return await _why_alias(reader, service)
    slices = await slices_of(reader, service)
    usable = [each for each in slices or () if each.get("ports") or not spec.get("ports")]
    ready = len({identity_of(each) for each in endpoints_of(usable) if is_serving(each)})
    count = counted(ready, "ready endpoint") if ready else "no ready endpoints"
    text = f"You may not see whether {title} has endpoints." if slices is None else f"{title} has {count}."
    finding = Finding(text, healthy=ready > 0)
    balancers = service.get("status", {}).get("loadBalancer", {}).get("ingress")
    if spec.get("type") == "LoadBalancer" and not balancers:
        fix = "Run a load balancer's controller for it, or change spec.type to NodePort."
        finding.add([Finding("It has no load balancer yet.", told(await reader.warning(service)), fix=fix)])
    if not spec.get("selector"):
        if not ready:
            fix = "Set spec.selector to the labels of its pods, or create an EndpointSlice for it."
            finding.add([Finding("It has no selector, so its EndpointSlices are yours to write.", fix=fix)])
        elif spec.get("clusterIP") != "None":
            finding.add(_unpaired_ports(service, usable))
    elif (pods := await reader.select(PODS, namespace_of(service))) is not None:
        finding.add(await _trouble_of_pods(reader, service, selected_by(service, pods)))
    if ready and not finding.healthy:
        finding.text = f"{title} has {count}, but it is in trouble."
    return finding


async def why_endpoints(reader: Reader, endpoints: Object) -> Finding:
    """For Endpoints or an EndpointSlice, which only list what stands behind a Service."""
    title = title_of(endpoints)
    name = endpoints["metadata"]["name"]
    field = "metadata.name"
    if endpoints["kind"] == "EndpointSlice":
        name = labels_of(endpoints).get(_SERVICE_LABEL, "")
        field = f"the label {_SERVICE_LABEL}"
    if not name:
        fix = f"Set {field} to the name of its Service."
        return Finding(f"{title} is not used.", [Finding("It names no Service.", fix=fix)])
    causes = await missing(reader, SERVICES, namespace_of(endpoints), name, field)
    if service := await reader.find(SERVICES, namespace_of(endpoints), name):
        causes.append(await why_service(reader, service))
    return verdict(title, causes, f"belongs to the Service {name}", "leads nowhere that works")


def _unpaired_ports(service: Service, slices: list[EndpointSlice]) -> list[Finding]:
    """A Service's port finds its endpoints' port by name, and not by number."""
    published = {port.get("name", "") for each in slices for port in each.get("ports") or ()}
    written = some(f'"{name}"' for name in sorted(published))
    return [
        Finding(
            f'Its port {port["port"]} has the name "{port.get("name", "")}", but its endpoints have {written}.',
            fix=f"Give spec.ports[{number}] and the port of its EndpointSlice or Endpoints the same name.",
        )
        for number, port in enumerate(service["spec"].get("ports", ()))
        if port.get("name", "") not in published
    ]


async def _trouble_of_pods(reader: Reader, service: Service, selected: list[Pod]) -> list[Finding]:
    if not selected:
        selector = Selector.from_labels(service["spec"]["selector"])
        return [await why_none_selected(reader, namespace_of(service), selector, "spec.selector")]
    if all(pod.get("status", {}).get("phase") == "Succeeded" for pod in selected):
        names = some(pod["metadata"]["name"] for pod in selected)
        fix = "Run the program as a Deployment, with a command that does not end."
        return [Finding(f"All the pods that it selects have completed: {names}.", fix=fix)]
    active = list(filter(is_active, selected))
    findings = []
    for number, port in enumerate(service["spec"].get("ports", ())):
        if wrong_port := await target_port_trouble(reader, service, number, active):
            findings += wrong_port
            continue
        for pod in active[:1]:
            if target := number_of(port.get("targetPort", port["port"]), port["protocol"], pod):
                findings += await closed_to_all(reader, pod, target, port["protocol"])
    return findings + await why_pods(reader, active or selected)


async def target_port_trouble(
    reader: Reader, service: Service, number: int, pods: list[Pod]
) -> list[Finding]:
    """Of the Service's port with this number in its list."""
    port = service["spec"]["ports"][number]
    target = port.get("targetPort", port["port"])
    field = f"spec.ports[{number}].targetPort"
    if isinstance(target, str):  # then only the pods that have the name are endpoints
        pods = [pod for pod in pods if number_of(target, port["protocol"], pod)] or pods
    # A selector that is too wide also catches the pods of something else, so each owner's are looked into.
    by_owner: dict[str, list[Pod]] = {}
    for pod in list(filter(is_ready, pods)) or pods:
        owner = controller_of(pod)
        by_owner.setdefault(owner["uid"] if owner else pod["metadata"]["uid"], []).append(pod)
    groups = list(by_owner.values())[:MOST_NAMED]
    troubles = [
        await port_trouble(reader, group, target, port["protocol"], "targetPort", field) for group in groups
    ]
    if all(troubles):
        return troubles[0] if troubles else []
    return [
        Finding(
            f"Some connections fail, because it also selects {some(pod['metadata']['name'] for pod in group)}.",
            [Finding(trouble[0].text)],
            fix="Narrow spec.selector, or change the labels or the port of those pods.",
        )
        for group, trouble in zip(groups, troubles, strict=True)
        if trouble
    ]


async def _why_alias(reader: Reader, service: Service) -> Finding:
    name = service["spec"]["externalName"]
    finding = Finding(f"{title_of(service)} is another name for {name}.", healthy=True)
    parts = name.split(".")
    # Only the API server's proxy uses the lab's own Service for the scheduler, and that takes an address.
    for_proxy = key_of(service) == "kube-system/kube-scheduler"
    if len(parts) == 4 and all(part.isdigit() for part in parts) and not for_proxy:
        text = "That is looked up as a name in DNS, although it reads like an address."
        fix = "Set spec.externalName to a host name. For an address, use a Service with an EndpointSlice."
        finding.add([Finding(text, fix=fix)])
    if parts[2:3] == ["svc"]:
        finding.add(await missing(reader, SERVICES, parts[1], parts[0], "spec.externalName"))
    return finding
