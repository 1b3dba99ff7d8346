"""Every namespace has a service account called `default`."""

import contextlib

from kubekit.api.core_v1 import Namespace, ServiceAccount
from kubekit.api.resources import NAMESPACES, SERVICE_ACCOUNTS
from kubekit.apimachinery.errors import AlreadyExists
from kubekit.apimachinery.objects import is_terminating
from kubekit.controller import Context, Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.metadata import name_of, namespace_of


class ServiceAccountController(Controller[Namespace]):
    rules = (
        "create on serviceaccounts",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, NAMESPACES)
        self._accounts = self.follow(SERVICE_ACCOUNTS, lambda account: [namespace_of(account)])

    async def reconcile(self, namespace: Namespace) -> None:
        name = name_of(namespace)
        if not is_terminating(namespace) and not self._accounts.get(name, "default"):
            account: ServiceAccount = {"metadata": {"namespace": name, "name": "default"}}
            with contextlib.suppress(AlreadyExists):
                await self.client.create(SERVICE_ACCOUNTS, account)
