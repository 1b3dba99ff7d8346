"""Why a HorizontalPodAutoscaler does not scale: its target, the pods' requests, or the metrics."""

from kubekit.api.autoscaling_v2 import HorizontalPodAutoscaler
from kubekit.api.core_v1 import PodSpec
from kubekit.api.resources import HORIZONTAL_POD_AUTOSCALERS
from kubekit.apimachinery.objects import Object, condition_of, dig, has_condition
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.findings import Finding, instead, kubectl, note, told, verdict
from kubeling.inside.why.references import missing_of_kind, resource_of

_METRICS_APIS = {
    "Resource": "metrics.k8s.io",
    "ContainerResource": "metrics.k8s.io",
    "External": "external.metrics.k8s.io",
}


async def why_autoscaler(reader: Reader, scaler: HorizontalPodAutoscaler) -> Finding:
    namespace = namespace_of(scaler)
    named = scaler["spec"]["scaleTargetRef"]
    group = named.get("apiVersion", "").rpartition("/")[0]
    causes = await missing_of_kind(
        reader, group, named["kind"], namespace, named["name"], "spec.scaleTargetRef"
    )
    resource = await resource_of(reader, group, named["kind"])
    if resource and (target := await reader.find(resource, namespace, named["name"])):
        causes += _trouble_of_target(scaler, target)
    for other in await reader.select(HORIZONTAL_POD_AUTOSCALERS, namespace) or ():
        if title_of(other) != title_of(scaler) and other["spec"]["scaleTargetRef"] == named:
            causes.append(Finding(f"{title_of(other)} has the same target.", fix="Delete one of the two."))
    causes = causes or await _trouble_of_metrics(reader, scaler)
    if has_condition(scaler, "ScalingLimited"):
        causes += [note(each.text) for each in told(condition_of(scaler, "ScalingLimited"))]
    replicas = scaler.get("status", {}).get("desiredReplicas", 0)
    return verdict(title_of(scaler), causes, f"works, and wants {replicas} replicas", "cannot scale")


def _trouble_of_target(scaler: HorizontalPodAutoscaler, target: Object) -> list[Finding]:
    namespace = namespace_of(scaler)
    title = title_of(target)
    if target["kind"] == "DaemonSet":
        return [Finding("A DaemonSet has no replicas to change.", fix="Change spec.scaleTargetRef.")]
    if dig(target, "spec", "replicas") == 0:
        fix = f"Run {kubectl(namespace, 'scale', title, '--replicas=1')}."
        return [Finding(f"{title} is scaled to 0, which turns its autoscaler off.", fix=fix)]
    spec: PodSpec = dig(target, "spec", "template", "spec", default={})
    findings = []
    for number, metric in enumerate(scaler["spec"].get("metrics", ())):
        source = metric.get("resource") or metric.get("containerResource")
        if not source or not spec.get("containers"):
            continue
        only = metric.get("containerResource", {}).get("container")
        names = [container["name"] for container in spec["containers"]]
        if only and only not in names:
            fix = f"Change spec.metrics[{number}].containerResource.container."
            findings.append(Finding(f"{title} has no container {only}. {instead(only, names)}", fix=fix))
        if "averageUtilization" not in source["target"] or "resources" in spec:
            continue
        for container in spec["containers"]:
            resources = container.get("resources", {})
            # A limit stands in for a request that is left out.
            stated = {**resources.get("limits", {}), **resources.get("requests", {})}
            if only in (None, container["name"]) and source["name"] not in stated:
                amount = "100m" if source["name"] == "cpu" else "64Mi"
                words = (
                    "set",
                    "resources",
                    title,
                    "-c",
                    container["name"],
                    f"--requests={source['name']}={amount}",
                )
                text = (
                    f"Its target is a percentage of the pods' {source['name']} request, but container"
                    f" {container['name']} of {title} requests no {source['name']}."
                )
                findings.append(Finding(text, fix=f"Run {kubectl(namespace, *words)}."))
    # A LimitRange may give the pods the requests that their template lacks.
    return [] if has_condition(scaler, "ScalingActive") else findings


async def _trouble_of_metrics(reader: Reader, scaler: HorizontalPodAutoscaler) -> list[Finding]:
    if has_condition(scaler, "AbleToScale", "False"):
        return told(condition_of(scaler, "AbleToScale"), "Correct spec.scaleTargetRef.")
    if has_condition(scaler, "ScalingActive"):
        return []
    served = {resource.group for resource in (await reader.discovery()).verbs}
    said = told(condition_of(scaler, "ScalingActive"))
    for metric in scaler["spec"].get("metrics", ()):
        if (group := _METRICS_APIS.get(metric["type"], "custom.metrics.k8s.io")) not in served:
            fix = f"Install a metrics server or adapter for {group}, or change spec.metrics."
            return [
                Finding(f"Nothing in the cluster serves {group}, where its metrics come from.", said, fix=fix)
            ]
    top = kubectl(namespace_of(scaler), "top", "pods")
    fix = f"Wait until {top} shows them. A pod must be ready for that, and one on a hollow node has none."
    return [Finding("It has no metrics for its pods.", said, fix=fix)]
