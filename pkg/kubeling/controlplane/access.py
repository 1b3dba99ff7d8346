"""Who may use the API server: its authenticators and authorizers, put together as the flags say."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

from kubekit.api.rbac_v1 import PolicyRule
from kubekit.apimachinery.config_files import ConfigError, Duration
from kubekit.apiserver.authentication import (
    Authentication,
    Authenticator,
    BearerTokens,
    TokenAuthenticator,
    for_own_audiences,
)
from kubekit.apiserver.authorization import Authorizer, allow_authenticated, allow_masters, any_of
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.request import User
from kubekit.apiserver.token_file import TokenFile
from kubekit.component_base.options import Options, ReadableFile, flag, parse_file
from kubekit.component_helpers.identities import node_of
from kubekit.pki.tokens import SigningKey, VerifyingKey, verifying_keys
from kubeling.controlplane.identity.account_tokens import AccountTokens
from kubeling.controlplane.identity.bootstrap_tokens import bootstrap_holder
from kubeling.controlplane.identity.node_authorizer import NodeAuthorizer
from kubeling.controlplane.rbac import escalation
from kubeling.controlplane.rbac.authorizer import Rbac
from kubeling.controlplane.rbac.defaults import default_rules, ensure_default_policy


class AccessOptions(Options):
    """Authentication and authorization flags"""

    anonymous_auth: bool = flag(True, "Treat a request without credentials as system:anonymous's.")
    token_auth_file: ReadableFile | None = flag(None, 'A file of lines token,user,uid,"group,group".')
    enable_bootstrap_token_auth: bool = flag(False, "Accept the bootstrap tokens in kube-system's Secrets.")
    service_account_issuer: list[str] = flag([], "The issuers of accepted tokens; new ones name the first.")
    service_account_key_file: list[ReadableFile] = flag(
        [], "A key that verifies service-account tokens. Repeatable."
    )
    service_account_signing_key_file: ReadableFile | None = flag(None, "The key that signs them.")
    service_account_max_token_expiration: Duration = flag(
        "0s", "The longest life of a token; 0 sets no limit."
    )
    service_account_extend_token_expiration: bool = flag(
        True,
        "Let the token in a pod last a year, or the longest life, for programs that never read it again.",
    )
    api_audiences: list[str] = flag([], "A token must be for one of these; the issuers if unset.")
    authorization_mode: list[Literal["AlwaysAllow", "AlwaysDeny", "Node", "RBAC"]] = flag(
        ["Node", "RBAC"],
        "A request is allowed if one of these allows it: AlwaysAllow, AlwaysDeny, Node, RBAC.",
    )

    def problems(self) -> Iterator[str]:
        if not self.authorization_mode or len(set(self.authorization_mode)) < len(self.authorization_mode):
            yield "--authorization-mode must name at least one mode, and none twice"
        if bool(self.service_account_signing_key_file) != bool(self.service_account_issuer):
            yield "--service-account-signing-key-file and --service-account-issuer must be given together"
        if self.service_account_max_token_expiration and self.service_account_max_token_expiration < 3600:
            yield "--service-account-max-token-expiration must be at least 1h"
        for read in self.token_file, self.account_keys:
            try:
                read()
            except ConfigError as error:
                yield from error.problems

    def token_file(self) -> TokenFile | None:
        return TokenFile(self.token_auth_file) if self.token_auth_file else None

    def account_keys(self) -> tuple[list[VerifyingKey], SigningKey | None]:
        keys = {
            key.id: key
            for path in self.service_account_key_file
            for key in parse_file("--service-account-key-file", path, verifying_keys)
        }
        if not self.service_account_signing_key_file:
            return list(keys.values()), None
        signing = parse_file(
            "--service-account-signing-key-file", self.service_account_signing_key_file, SigningKey
        )
        return list((keys | {signing.public.id: signing.public}).values()), signing


class Access:
    def __init__(self, api: Api, options: AccessOptions, by_certificate: Authenticator) -> None:
        self._api = api
        self._modes = options.authorization_mode
        audiences = options.api_audiences or options.service_account_issuer
        kinds: list[TokenAuthenticator] = []
        if token_file := options.token_file():
            kinds.append(for_own_audiences(token_file.holder_of, audiences))
        if options.enable_bootstrap_token_auth:
            kinds.append(for_own_audiences(partial(bootstrap_holder, api), audiences))
        keys, signing_key = options.account_keys()
        self.account_tokens = None
        if keys:
            self.account_tokens = AccountTokens(
                api,
                options.service_account_issuer,
                audiences,
                keys,
                signing_key,
                longest=options.service_account_max_token_expiration,
                stretches=options.service_account_extend_token_expiration,
            )
            kinds.append(self.account_tokens)
        self.tokens = BearerTokens(kinds, audiences)
        self.authenticate = Authentication([by_certificate, self.tokens], options.anonymous_auth)

        self._rbac = Rbac(api)
        self.authorize = api.authorizer = any_of([allow_masters, *self._authorizers()])
        api.admission.extend([escalation.plugin(api, self._rbac)])

    async def prepare(self) -> None:
        if "RBAC" in self._modes:
            await ensure_default_policy(self._api)

    def rules_of(self, user: User, namespace: str) -> tuple[Sequence[PolicyRule], str]:
        """What a user may do, and why that may not be all."""
        rules = default_rules("cluster-admin") if "AlwaysAllow" in self._modes else []
        if "RBAC" in self._modes:
            rules += self._rbac.rules_of(user, namespace)
        is_node = "Node" in self._modes and node_of(user.name, user.groups)
        return rules, "the Node authorizer cannot list its rules" if is_node else ""

    def _authorizers(self) -> Iterator[Authorizer]:
        for mode in self._modes:
            if mode == "Node":
                yield NodeAuthorizer(self._api)
            elif mode == "RBAC":
                yield self._rbac
            elif mode == "AlwaysAllow":
                yield allow_authenticated
