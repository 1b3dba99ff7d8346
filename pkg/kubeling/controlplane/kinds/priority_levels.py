"""PriorityLevelConfigurations: how many requests of one priority are served at once. They are only stored."""

import math

from kubekit.api.flowcontrol_v1 import (
    LimitedPriorityLevelConfiguration,
    PriorityLevelConfiguration,
    QueuingConfiguration,
)
from kubekit.api.resources import PRIORITY_LEVEL_CONFIGURATIONS
from kubekit.apimachinery.field_errors import Errors, forbidden, invalid, required
from kubekit.apiserver.endpoints.tables import NONE, number_column, text_column
from kubekit.apiserver.registry.checks import taking_over
from kubekit.apiserver.registry.strategy import status_checked_by
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.stored import check_condition_types, only_stored
from kubeling.validation.common import between, fields, non_negative, one_of, positive

# A hand of queues is dealt from one hash, which has so many bits.
_HASH_BITS = 60
_percent = between(0, 100)


def _default_queuing(queuing: QueuingConfiguration) -> None:
    queuing["handSize"] = queuing["handSize"] or 8
    queuing["queues"] = queuing["queues"] or 64
    queuing["queueLengthLimit"] = queuing["queueLengthLimit"] or 50


def _default_limited(limited: LimitedPriorityLevelConfiguration) -> None:
    constants(nominalConcurrencyShares=30, lendablePercent=0)(limited)


def _check_level(level: PriorityLevelConfiguration, _: str) -> Errors:
    spec = level["spec"]
    yield from one_of(spec["type"], "spec.type", "Exempt", "Limited")
    if (spec["type"] == "Exempt") != (level["metadata"].get("name") == "exempt"):
        yield invalid(
            "spec.type", spec["type"], "must be Exempt for the level named exempt, and for no other"
        )
    if spec["type"] == "Exempt":
        if "limited" in spec:
            yield forbidden("spec.limited", "may not be set when the type is Exempt")
        yield from fields(nominalConcurrencyShares=non_negative, lendablePercent=_percent)(
            spec.get("exempt", {}), "spec.exempt"
        )
    elif spec["type"] == "Limited":
        if "exempt" in spec:
            yield forbidden("spec.exempt", "may not be set when the type is Limited")
        yield from (
            _check_limited(spec["limited"], "spec.limited")
            if "limited" in spec
            else [required("spec.limited")]
        )


def _check_limited(limited: LimitedPriorityLevelConfiguration, path: str) -> Errors:
    yield from fields(
        nominalConcurrencyShares=non_negative, lendablePercent=_percent, borrowingLimitPercent=non_negative
    )(limited, path)
    response = limited["limitResponse"]
    path = f"{path}.limitResponse"
    yield from one_of(response["type"], f"{path}.type", "Queue", "Reject")
    if response["type"] == "Reject" and "queuing" in response:
        yield forbidden(f"{path}.queuing", "may not be set when the type is Reject")
    elif response["type"] == "Queue":
        yield from (
            _check_queuing(response["queuing"], f"{path}.queuing")
            if "queuing" in response
            else [required(f"{path}.queuing")]
        )


def _check_queuing(queuing: QueuingConfiguration, path: str) -> Errors:
    queues = queuing["queues"]
    hand = queuing["handSize"]
    yield from fields(queueLengthLimit=positive, queues=between(1, 10**7))(queuing, path)
    if not 0 < hand <= queues or math.log2(queues) * hand > _HASH_BITS:
        yield invalid(
            f"{path}.handSize",
            hand,
            f"must be from 1 to `queues`, and need at most {_HASH_BITS} bits to deal",
        )


def _strategies(_: ControlPlane) -> Strategies:
    queuing = "spec.limited.limitResponse.queuing"
    return {
        PRIORITY_LEVEL_CONFIGURATIONS: only_stored(
            text_column("Type", "spec.type"),
            number_column(
                "NominalConcurrencyShares", "spec.limited.nominalConcurrencyShares", "string", NONE
            ),
            number_column("Queues", f"{queuing}.queues", "string", NONE),
            number_column("HandSize", f"{queuing}.handSize", "string", NONE),
            number_column("QueueLengthLimit", f"{queuing}.queueLengthLimit", "string", NONE),
            generations=True,
            parts=status_checked_by(check_condition_types),
        )
    }


RULES = KindRules(
    _strategies,
    defaults={
        "flowcontrol.v1.QueuingConfiguration": _default_queuing,
        "flowcontrol.v1.LimitedPriorityLevelConfiguration": _default_limited,
        "flowcontrol.v1.ExemptPriorityLevelConfiguration": constants(
            nominalConcurrencyShares=0, lendablePercent=0
        ),
    },
    checks={"flowcontrol.v1.PriorityLevelConfiguration": taking_over(_check_level)},
)
