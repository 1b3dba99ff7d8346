"""Why a claim does not bind, and why a volume is of no use."""

from collections.abc import Iterator

from kubekit.api.core_v1 import PersistentVolume, PersistentVolumeClaim, Pod
from kubekit.api.resources import NODES, PERSISTENT_VOLUMES, PODS, STORAGE_CLASSES
from kubekit.api.storage_v1 import StorageClass
from kubekit.apimachinery.objects import is_terminating, labels_of
from kubekit.apimachinery.selectors import Selector
from kubekit.component_helpers.node_affinity import node_selector_matches
from kubekit.component_helpers.volumes import (
    NO_PROVISIONER,
    SELECTED_NODE,
    capacity_of,
    class_name_of,
    is_held_for,
    wanted_size,
)
from kubeling.inside.reader import Reader, namespace_of, title_of
from kubeling.inside.why.findings import MOST_NAMED, Finding, closest, kubectl, some, told
from kubeling.inside.why.references import missing

_WAITS_FOR_POD = "It binds only once the scheduler has chosen a node for a pod that uses it."


def claims_of(pod: Pod) -> list[str]:
    names = []
    for volume in pod["spec"].get("volumes", ()):
        if "persistentVolumeClaim" in volume:
            names.append(volume["persistentVolumeClaim"]["claimName"])
        elif "ephemeral" in volume:
            names.append(f"{pod['metadata']['name']}-{volume['name']}")
    return names


async def why_unbound(reader: Reader, claim: PersistentVolumeClaim) -> list[Finding]:
    """For a pod without a node. A claim that only waits for that node is not what holds the pod back."""
    finding = await why_claim(reader, claim)
    waits = all(cause.text.startswith(_WAITS_FOR_POD) for cause in finding.causes)
    return [] if finding.healthy or waits else [finding]


async def why_claim(reader: Reader, claim: PersistentVolumeClaim) -> Finding:
    title = title_of(claim)
    phase = claim.get("status", {}).get("phase", "Pending")
    named = claim["spec"].get("volumeName", "")
    causes = await missing(reader, PERSISTENT_VOLUMES, "", named, "spec.volumeName")
    if phase == "Bound":
        return Finding(f"{title} is bound to the volume {named}.", healthy=True).add(causes)
    finding = Finding(f"{title} is {phase}: it has no volume.", causes)
    if causes:
        return finding
    class_name = class_name_of(claim)
    storage_class = await reader.find(STORAGE_CLASSES, "", class_name)
    if storage_class and storage_class["provisioner"] != NO_PROVISIONER and not named:
        return await _why_not_provisioned(reader, claim, storage_class, finding)
    volumes = await reader.select(PERSISTENT_VOLUMES) or []
    volumes = [each for each in volumes if named in ("", each["metadata"]["name"])]
    ranked = sorted(((each, list(_misfits(each, claim))) for each in volumes), key=lambda pair: len(pair[1]))
    if ranked and not ranked[0][1]:
        return await _why_waiting(reader, claim, finding)
    # A class need not exist as an object, as long as some volume has its name.
    if not any(class_name_of(volume) == class_name for volume in volumes):
        finding.causes += await missing(reader, STORAGE_CLASSES, "", class_name, "spec.storageClassName")
    # A volume of another class that another claim has is no near miss.
    ranked = [
        pair
        for pair in ranked
        if named or class_name_of(pair[0]) == class_name or "claimRef" not in pair[0]["spec"]
    ]
    classes = [name for _, name in await reader.names(STORAGE_CLASSES, "")]
    if finding.causes and (not ranked or closest(class_name, classes)):
        finding.fix = "To change a claim's class, delete the claim and create it again."
        return finding
    lack = Finding("No PersistentVolume suits it, and no StorageClass makes one for it.")
    for volume, misfits in ranked[:MOST_NAMED]:
        lack.causes.append(Finding(f"{volume['metadata']['name']}: {'; '.join(text for text, _ in misfits)}"))
    changes = " and ".join(change for _, change in ranked[0][1]) if ranked else "set spec.storageClassName"
    lack.fix = (
        f"Create a PersistentVolume that suits it. Or delete the claim, {changes}, and create it again."
    )
    return finding.add([lack])


def _misfits(volume: PersistentVolume, claim: PersistentVolumeClaim) -> Iterator[tuple[str, str]]:
    """How the volume differs from what is wanted, and the change to the claim that would mend it."""
    has = volume["spec"]
    wants = claim["spec"]
    if "claimRef" in has and not is_held_for(volume, claim):
        holder = f"{has['claimRef'].get('namespace')}/{has['claimRef'].get('name')}"
        if volume.get("status", {}).get("phase") == "Released":
            yield f"is still kept for the deleted claim {holder}", "remove the volume's spec.claimRef"
        else:
            yield f"belongs to the claim {holder}", "choose another spec.storageClassName"
    if is_terminating(volume):
        yield "is being deleted", "choose another spec.storageClassName"
    if (offered := class_name_of(volume)) != class_name_of(claim):
        yield (
            f'has the class "{offered}", not "{class_name_of(claim)}"',
            f'set spec.storageClassName to "{offered}"',
        )
    if (size := capacity_of(volume)) < wanted_size(claim):
        yield (
            f"has {size}, but the claim asks for {wanted_size(claim)}",
            f"set spec.resources.requests.storage to {size}",
        )
    modes = ", ".join(has.get("accessModes", ()))
    if lacking := [mode for mode in wants.get("accessModes", ()) if mode not in has.get("accessModes", ())]:
        yield f"offers {modes}, not {', '.join(lacking)}", f"set spec.accessModes to [{modes}]"
    if (mode := has.get("volumeMode", "Filesystem")) != wants.get("volumeMode", "Filesystem"):
        yield f"has the volumeMode {mode}", f"set spec.volumeMode to {mode}"
    if not (selector := Selector.from_api(wants.get("selector", {}))).matches(labels_of(volume)):
        yield f"does not match the selector {selector}", "correct spec.selector"


async def _why_not_provisioned(
    reader: Reader, claim: PersistentVolumeClaim, storage_class: StorageClass, finding: Finding
) -> Finding:
    provisioner = storage_class["provisioner"]
    if warning := await reader.warning(claim):
        fix = f"Create the claim again with a spec that {provisioner} can meet, or with another spec.storageClassName."
        return finding.add(told(warning, fix))
    late = storage_class.get("volumeBindingMode") == "WaitForFirstConsumer"
    if late and SELECTED_NODE not in claim["metadata"].get("annotations", {}):
        return await _why_waiting(reader, claim, finding)
    text = f"Its class {storage_class['metadata']['name']} leaves the volume to {provisioner}, which has made none."
    fix = "Install that provisioner, or create the claim again with another spec.storageClassName."
    return finding.add([Finding(text, fix=fix)])


async def _why_waiting(reader: Reader, claim: PersistentVolumeClaim, finding: Finding) -> Finding:
    namespace = namespace_of(claim)
    name = claim["metadata"]["name"]
    users = [pod for pod in await reader.select(PODS, namespace) or () if name in claims_of(pod)]
    text = _WAITS_FOR_POD
    if not users:
        fix = f"Create a pod with a volume whose persistentVolumeClaim.claimName is {name}."
    elif any(pod["spec"].get("nodeName") for pod in users):
        text += " A pod that sets spec.nodeName itself never meets the scheduler."
        fix = "In the pod, replace spec.nodeName with a nodeSelector on kubernetes.io/hostname."
    else:
        text += f" These have no node yet: {some(pod['metadata']['name'] for pod in users)}."
        fix = f"Mend what `kubeling why {title_of(users[0])} -n {namespace}` finds."
    return finding.add([Finding(text, fix=fix)])


async def why_volume(reader: Reader, volume: PersistentVolume) -> Finding:
    status = volume.get("status", {})
    phase = status.get("phase", "Pending")
    finding = Finding(f"{title_of(volume)} is {phase}.", healthy=phase in ("Available", "Bound"))
    required = volume["spec"].get("nodeAffinity", {}).get("required")
    nodes = await reader.select(NODES) if required else None
    if required and nodes and not any(node_selector_matches(required, node) for node in nodes):
        names = some(node["metadata"]["name"] for node in nodes)
        text = f"Its node affinity matches none of the nodes, which are {names}."
        finding.add([Finding(text, fix="Create it again with another spec.nodeAffinity, or label a node.")])
    if phase in ("Released", "Failed"):
        patch = '{"spec":{"claimRef":null}}'
        command = kubectl("", "patch", "pv", volume["metadata"]["name"], "-p", patch)
        text = "Its claim was deleted. It still has that claim's data, so no other claim gets it."
        finding.add([Finding(text, told(status), fix=f"To offer it again, with the data, run {command}.")])
    return finding
