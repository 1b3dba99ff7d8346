"""What kube-controller-manager gives each of its controllers."""

from dataclasses import dataclass

from kubekit.controller import Context
from kubeling.controller.options import ControllerOptions


@dataclass(frozen=True)
class ManagerContext(Context):
    """With the program's flags."""

    options: ControllerOptions
