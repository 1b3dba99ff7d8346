"""ReplicaSets: so many copies of one pod."""

from kubekit.api.resources import REPLICA_SETS
from kubekit.apiserver.endpoints.tables import AGE, NAME
from kubekit.apiserver.registry.strategy import (
    ScaleFields,
    Strategy,
    immutable_paths,
    spec_of,
)
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.workloads import (
    COUNTING_STATUS,
    REPLICA_COUNTS,
    SELECTOR_COLUMN,
    SWITCHED_OFF,
    TEMPLATE_COLUMNS,
    name_and_template_warnings,
    replicated,
    selector_of,
)


def _strategies(_: ControlPlane) -> Strategies:
    return {
        REPLICA_SETS: Strategy(
            rechecks_prefix=False,
            switched_off=SWITCHED_OFF,
            warn=name_and_template_warnings,
            validate_update=immutable_paths("spec.selector"),
            generation_of=spec_of,
            parts=COUNTING_STATUS,
            scale=ScaleFields(selector_of),
            columns=[NAME, *REPLICA_COUNTS, AGE, *TEMPLATE_COLUMNS, SELECTOR_COLUMN],
        )
    }


RULES = KindRules(
    _strategies,
    defaults={"apps.v1.ReplicaSetSpec": constants(replicas=1)},
    checks={"apps.v1.ReplicaSetSpec": replicated()},
)
