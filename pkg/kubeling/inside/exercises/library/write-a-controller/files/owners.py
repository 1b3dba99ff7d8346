"""A controller that tells each namespace which team owns it."""

from kubekit.api.core_v1 import Namespace
from kubekit.api.resources import CONFIG_MAPS, NAMESPACES
from kubekit.controller import Context, Controller


class Owners(Controller[Namespace]):
    rules = ("read write on configmaps",)

    def __init__(self, context: Context) -> None:
        super().__init__(context, NAMESPACES)
        # When a ConfigMap changes or goes, look at its namespace again.
        self.config_maps = self.follow(CONFIG_MAPS, lambda each: [each["metadata"]["namespace"]])

    async def reconcile(self, namespace: Namespace) -> None:
        """Takes the next step for one namespace, which is a plain dict, as `kubectl get -o json` shows it."""
