"""Whether the provisioner that a StorageClass names is a slip for one that the cluster has.

A provisioner need not register anywhere, so an unknown name alone proves nothing.
"""

from kubekit.api.resources import CSI_DRIVERS, CSI_NODES, PERSISTENT_VOLUMES
from kubekit.api.storage_v1 import StorageClass
from kubekit.apimachinery.objects import annotations_of
from kubekit.component_helpers.volumes import LOCAL_PATH, NO_PROVISIONER, class_name_of
from kubeling.inside.reader import Reader, title_of
from kubeling.inside.why.findings import Finding, closest, verdict

_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
# The names of unrelated provisioners have much in common, such as `.io/local-path`.
_LEAST_LIKENESS = 0.8


async def why_storage_class(reader: Reader, storage_class: StorageClass) -> Finding:
    causes = await misspelt_provisioner(reader, storage_class)
    return verdict(title_of(storage_class), causes, "reports no trouble", "makes no volumes")


async def misspelt_provisioner(reader: Reader, storage_class: StorageClass) -> list[Finding]:
    name = storage_class["metadata"]["name"]
    provisioner = storage_class["provisioner"]
    registered = {LOCAL_PATH, NO_PROVISIONER}
    for driver in await reader.select(CSI_DRIVERS) or ():
        registered.add(driver["metadata"]["name"])
    for node in await reader.select(CSI_NODES) or ():
        registered.update(each["name"] for each in node["spec"].get("drivers") or ())
    volumes = await reader.select(PERSISTENT_VOLUMES) or []
    at_work = {annotations_of(volume).get(_PROVISIONED_BY, "") for volume in volumes}
    if provisioner in registered | at_work:
        return []
    meant = closest(provisioner, sorted(registered | at_work), _LEAST_LIKENESS)
    if not meant:
        return []
    text = f"The class {name} names the provisioner {provisioner}, of which there is no sign. Did you mean {meant}?"
    fix = f"Delete the StorageClass, and create it again with the provisioner {meant}."
    # Volumes that were made by hand bind whatever the provisioner is. And one that does not register may have a twin.
    has_own_volumes = any(
        class_name_of(volume) == name and _PROVISIONED_BY not in annotations_of(volume) for volume in volumes
    )
    may_work = has_own_volumes or meant not in registered
    return [Finding(text, healthy=may_work, fix=fix)]
