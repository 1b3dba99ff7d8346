"""A Secret of the service-account-token type gets a token that lasts as long as it and its account do."""

import base64

from kubekit.api.core_v1 import Secret, ServiceAccount
from kubekit.api.resources import SECRETS, SERVICE_ACCOUNTS
from kubekit.apimachinery.objects import annotations_of, join_key, key_of
from kubekit.component_helpers.identities import ACCOUNT_SECRET_TYPE, account_user
from kubekit.controller import Controller
from kubekit.pki.tokens import LEGACY_ISSUER
from kubeling.controller.context import ManagerContext
from kubeling.controller.metadata import delete, name_of, namespace_of, uid_of
from kubeling.controller.trust.root_ca import root_ca_of

_NAME = "kubernetes.io/service-account.name"
_UID = "kubernetes.io/service-account.uid"


def _account_key(secret: Secret) -> list[str]:
    return [join_key(namespace_of(secret), annotations_of(secret).get(_NAME, ""))]


class TokenSecretController(Controller[Secret]):
    def __init__(self, context: ManagerContext) -> None:
        super().__init__(context, SECRETS, f"type={ACCOUNT_SECRET_TYPE}")
        self._options = context.options.trust
        self._root_ca = root_ca_of(context)
        by_account = self.cache.index(_account_key)
        self.follow(SERVICE_ACCOUNTS, lambda account: map(key_of, by_account.get(key_of(account))))

    async def reconcile(self, secret: Secret) -> None:
        namespace = namespace_of(secret)
        notes = annotations_of(secret)
        # Not from the cache: the two are often made in one go.
        account = await self.client.find(SERVICE_ACCOUNTS, namespace, notes[_NAME])
        if not account or notes.get(_UID, uid_of(account)) != uid_of(account):
            await delete(self.client, SECRETS, secret)
            return
        data = secret.get("data", {})
        wanted = {"ca.crt": self._root_ca, "namespace": namespace.encode()}
        if not data.get("token"):
            wanted["token"] = self._token(secret, account).encode()
        filled = data | {key: base64.b64encode(value).decode() for key, value in wanted.items() if value}
        if filled != data:
            metadata = secret["metadata"].copy()
            metadata["annotations"] = {**notes, _UID: uid_of(account)}
            changed: Secret = {**secret, "metadata": metadata, "data": filled}
            await self.client.update(SECRETS, changed)

    def _token(self, secret: Secret, account: ServiceAccount) -> str:
        subject = {
            "namespace": namespace_of(account),
            "secret.name": name_of(secret),
            "service-account.name": name_of(account),
            "service-account.uid": uid_of(account),
        }
        claims = {f"kubernetes.io/serviceaccount/{key}": value for key, value in subject.items()}
        user = account_user(namespace_of(account), name_of(account))
        return self._options.account_key().sign({"iss": LEGACY_ISSUER, "sub": user, **claims})
