"""PodTemplates: a template that is stored by itself."""

from kubekit.api.resources import POD_TEMPLATES
from kubekit.apiserver.endpoints.tables import NAME, label_text
from kubekit.apiserver.registry.strategy import Column, Strategy
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.pod_features import switched_off_in_pod
from kubeling.controlplane.kinds.common.workloads import changes_spec, template_columns
from kubeling.validation.warnings import pod_warnings


def _strategies(_: ControlPlane) -> Strategies:
    return {
        POD_TEMPLATES: Strategy(
            rechecks_prefix=False,
            switched_off=switched_off_in_pod("template.spec"),
            warn=lambda write: pod_warnings(write.new["template"], "template") if changes_spec(write) else (),
            generation_of=lambda obj: obj["template"],
            returns_deleted_object=True,
            columns=[
                NAME,
                *template_columns("template", wide=False),
                Column("Pod Labels", lambda obj: label_text(obj["template"]["metadata"].get("labels"))),
            ],
        )
    }


RULES = KindRules(_strategies)
