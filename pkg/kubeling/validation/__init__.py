"""The rules of pods and their volumes, which the kubelet shares with the API server for the sake of static pods.

Each module has the rules of some types, by their names in the schema table. Clients show a fault beside the field
that it names, and tests assert on it. So a rule blames the very path that upstream blames, even an odd one.
"""

from kubekit.apiserver.registry.checks import Checks
from kubeling.validation import claims, containers, placement, pods, security


def pod_checks(*, allow_privileged: bool) -> Checks:
    checks = claims.CHECKS | containers.CHECKS | placement.CHECKS | pods.CHECKS | security.CHECKS
    return checks | {"core.v1.PodSpec": pods.spec_check(allow_privileged)}
