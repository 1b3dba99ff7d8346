"""ControllerRevisions: the earlier templates of StatefulSets and DaemonSets."""

from kubekit.api.apps_v1 import ControllerRevision
from kubekit.api.resources import CONTROLLER_REVISIONS
from kubekit.apimachinery.field_errors import Errors, required
from kubekit.apimachinery.objects import controller_of
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, number_column
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.validation.common import holds, non_negative


def _owner(revision: ControllerRevision) -> str:
    owner = controller_of(revision)
    if not owner:
        return NONE
    group = owner["apiVersion"].rpartition("/")[0]
    return f"{owner['kind'].lower()}{'.' if group else ''}{group}/{owner['name']}"


def _strategies(_: ControlPlane) -> Strategies:
    return {
        CONTROLLER_REVISIONS: Strategy(
            validate_update=immutable_paths("data"),
            escapes_as_go=True,
            columns=[
                NAME,
                Column("Controller", _owner),
                number_column("Revision", "revision", "string"),
                AGE,
            ],
        )
    }


def _check_revision(revision: ControllerRevision, _: str) -> Errors:
    yield from holds(non_negative, revision["revision"], "revision")
    if not isinstance(revision.get("data"), dict):
        yield required("data", "must be an object")


RULES = KindRules(_strategies, checks={"apps.v1.ControllerRevision": _check_revision})
