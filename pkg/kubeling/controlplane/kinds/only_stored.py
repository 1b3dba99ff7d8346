"""The kinds that have no rules. They are stored so that charts and operators which create them can be installed."""

import dataclasses

from kubekit.api.resources import (
    CSI_DRIVERS,
    CSI_STORAGE_CAPACITIES,
    DEVICE_CLASSES,
    FLOW_SCHEMAS,
    PRIORITY_LEVEL_CONFIGURATIONS,
    RESOURCE_CLAIM_TEMPLATES,
    RESOURCE_CLAIMS,
    RESOURCE_SLICES,
    SERVICE_CIDRS,
    VOLUME_ATTACHMENTS,
    VOLUME_ATTRIBUTES_CLASSES,
)
from kubekit.apiserver.endpoints.tables import joined, text_column
from kubekit.apiserver.registry.strategy import Column, selectable_paths
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.stored import only_stored


def _strategies(_: ControlPlane) -> Strategies:
    return {
        SERVICE_CIDRS: only_stored(Column("CIDRs", lambda obj: joined(obj["spec"].get("cidrs", ())))),
        CSI_DRIVERS: only_stored(),
        CSI_STORAGE_CAPACITIES: only_stored(),
        VOLUME_ATTACHMENTS: only_stored(),
        VOLUME_ATTRIBUTES_CLASSES: only_stored(text_column("DriverName", "driverName")),
        DEVICE_CLASSES: only_stored(generations=True),
        RESOURCE_CLAIMS: only_stored(),
        RESOURCE_CLAIM_TEMPLATES: only_stored(),
        RESOURCE_SLICES: dataclasses.replace(
            only_stored(generations=True), selectable=selectable_paths("spec.nodeName", "spec.driver")
        ),
        FLOW_SCHEMAS: only_stored(generations=True),
        PRIORITY_LEVEL_CONFIGURATIONS: only_stored(generations=True),
    }


RULES = KindRules(_strategies)
