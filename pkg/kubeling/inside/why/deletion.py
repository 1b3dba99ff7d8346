"""Why something that was deleted will not go: its finalizers, and a namespace's contents."""

from typing import cast

from kubekit.api.core_v1 import (
    Namespace,
    Pod,
)
from kubekit.api.resource import Resource
from kubekit.api.resources import PODS
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import AnyObject, Object, is_terminating
from kubekit.apimachinery.tasks import gather_all
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.findings import MOST_NAMED, Finding, kubectl, some, told
from kubeling.inside.why.pods import why_pod


async def finalizers_of(reader: Reader, obj: AnyObject) -> list[Finding]:
    findings = []
    for finalizer in obj["metadata"].get("finalizers", ()):
        text = f"It waits for the finalizer {finalizer} to be removed."
        patch = '{"metadata":{"finalizers":null}}'
        remove = kubectl(namespace_of(obj), "patch", title_of(obj), "--type=merge", "-p", patch)
        fix = f"Start the controller that owns it. If that is gone for good, skip its clean-up with {remove}."
        if finalizer == "kubernetes.io/pv-protection":
            fix = "Delete the claim that is bound to it."
        if finalizer == "kubernetes.io/pvc-protection":
            users = [
                pod["metadata"]["name"]
                for pod in await reader.select(PODS, namespace_of(obj)) or ()
                for volume in pod["spec"].get("volumes", ())
                if volume.get("persistentVolumeClaim", {}).get("claimName") == obj["metadata"]["name"]
            ]
            if users:
                text += f" These pods use it: {some(users)}."
                fix = "Delete those pods."
        findings.append(Finding(text, fix=fix))
    return findings


async def why_namespace(reader: Reader, namespace: Namespace) -> Finding:
    title = title_of(namespace)
    if not is_terminating(namespace):
        return Finding(f"{title} is Active.", healthy=True)

    async def contents(resource: Resource[Object]) -> list[Object]:
        try:
            return await reader.select(resource, namespace["metadata"]["name"]) or []
        except ApiError:  # the namespace's conditions tell of a broken API
            return []

    kinds = [each for each in (await reader.discovery()).supporting("list", "delete") if each.namespaced]
    left = [
        obj for objects in await gather_all(map(contents, kinds)) for obj in objects if obj["kind"] != "Event"
    ]
    left.sort(key=lambda obj: (not is_terminating(obj), not obj["metadata"].get("finalizers")))
    causes = []
    for obj in left[:MOST_NAMED]:
        holder = (
            await why_pod(reader, cast(Pod, obj))
            if obj["kind"] == "Pod"
            else Finding(f"{title_of(obj)} is still in it.")
        )
        holder.causes += await finalizers_of(reader, obj)
        causes.append(holder)
    if left[MOST_NAMED:]:
        causes.append(Finding(f"Also in it: {some(map(title_of, left[MOST_NAMED:]))}."))
    for condition in namespace.get("status", {}).get("conditions") or ():
        if condition["status"] == "True" and not (left and condition["type"].endswith("Remaining")):
            causes += told(
                condition, "Mend or delete what this names, such as an APIService that does not answer."
            )
    foreign = [name for name in namespace.get("spec", {}).get("finalizers", ()) if name != "kubernetes"]
    if foreign:
        text = f"It waits for {some(foreign)} to be removed from spec.finalizers."
        causes.append(Finding(text, fix="Start the controller that owns that finalizer."))
    return Finding(f"{title} is Terminating.", causes)
