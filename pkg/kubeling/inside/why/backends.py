"""What an Ingress and a route both lead to: a port of a Service."""

from kubekit.api.resources import PODS, SERVICES
from kubeling.inside.reader import Reader, title_of
from kubeling.inside.why.endpoints import selected_by
from kubeling.inside.why.findings import Finding, some
from kubeling.inside.why.passage import passage
from kubeling.inside.why.policies import party_for, program_party
from kubeling.inside.why.ports import number_of
from kubeling.inside.why.references import missing
from kubeling.inside.why.services import why_service


async def why_backend(
    reader: Reader, namespace: str, name: str, port: int | str | None, field: str, through_our_proxy: bool
) -> list[Finding]:
    service = await reader.find(SERVICES, namespace, name)
    if not service:
        return await missing(reader, SERVICES, namespace, name, f"{field}.name")
    ports = service["spec"].get("ports", [])
    chosen = next((each for each in ports if port in (each["port"], each.get("name"))), None)
    if not chosen and service["spec"].get("type") != "ExternalName":
        offered = some(
            f"{each['port']} ({each['name']})" if "name" in each else str(each["port"]) for each in ports
        )
        text = f"It sends to port {port} of {title_of(service)}, but that Service has {offered or 'no port'}."
        return [
            Finding(
                text, fix=f"Change {field}.port to {ports[0]['port'] if ports else 'a port of the Service'}."
            )
        ]
    if not (of_service := await why_service(reader, service)).healthy:
        return [of_service]
    pods = selected_by(service, await reader.select(PODS, namespace) or ())
    if through_our_proxy and chosen and pods and (target := number_of(chosen["targetPort"], "TCP", pods[0])):
        proxy = await program_party(reader, "kube-ingress")
        steps = await passage(reader, proxy, await party_for(reader, pods[0]), target, "TCP")
        if blocked := [step for step in steps if not step.healthy]:
            return [Finding(f"The proxy may not connect to the pods of {title_of(service)}.", blocked)]
    return []
