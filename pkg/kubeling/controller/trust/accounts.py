"""With --use-service-account-credentials, each controller acts as a service account of kube-system."""

import contextlib
from dataclasses import dataclass

from kubekit.api.resources import SERVICE_ACCOUNTS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import AlreadyExists, NotFound
from kubekit.apimachinery.objects import Object
from kubekit.client.credentials import Credential
from kubekit.client.rest import Client

_LIFE_SECONDS = 3600


@dataclass
class AccountTokenSource:
    """A CredentialSource, which makes the account if it is missing."""

    root: Client
    account: str

    async def __call__(self) -> Credential:
        try:
            status = await self._request()
        except NotFound:
            with contextlib.suppress(AlreadyExists):
                metadata: Object = {"namespace": "kube-system", "name": self.account}
                await self.root.request("POST", SERVICE_ACCOUNTS.path("kube-system"), {"metadata": metadata})
            status = await self._request()
        return Credential(status["token"], renew_at=clock.machine_now() + 0.8 * _LIFE_SECONDS)

    async def _request(self) -> Object:
        path = SERVICE_ACCOUNTS.path("kube-system", self.account, "token")
        answer = await self.root.request("POST", path, {"spec": {"expirationSeconds": _LIFE_SECONDS}})
        return dict(answer["status"])
