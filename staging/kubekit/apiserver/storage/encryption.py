"""Encryption at rest, as the file of --encryption-provider-config says.

A resource's first key encrypts, and all of its keys decrypt. A value names its key in a prefix.
"""

import base64
import contextlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, model_validator

from kubekit.apimachinery.config_files import ConfigError, ConfigModel, load_config
from kubekit.apimachinery.errors import InternalError
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.storage.ciphers import CIPHERS, Cipher

_PREFIX = re.compile(rb"k8s:enc:([a-z]+):v1:([^:]+):")
_PLAIN = b'{"kind":'
# The server's own records. No user could have them written anew under another key.
OWN_GROUP = "kubeling"


class Unreadable(InternalError):
    """No key that we have opens a stored value."""


class _Key(ConfigModel):
    name: str = Field(pattern="^[^:]+$")
    secret: str = Field(repr=False)


class _Keys(ConfigModel):
    keys: list[_Key] = Field(min_length=1)


class _Provider(ConfigModel):
    identity: Object | None = None
    aesgcm: _Keys | None = None
    aescbc: _Keys | None = None
    secretbox: _Keys | None = None
    kms: Object | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> "_Provider":
        if self.kms is not None:
            raise ValueError(f"kms is not supported; use {', '.join(CIPHERS)} or identity")
        if [self.identity, self.aesgcm, self.aescbc, self.secretbox].count(None) != 3:
            raise ValueError("must hold exactly one provider, such as `identity: {}`")
        return self


class _Section(ConfigModel):
    resources: list[Annotated[str, Field(pattern=r"^(\*\.(\*|[a-z0-9.-]*)|[a-z0-9][a-z0-9.-]*)$")]] = Field(
        min_length=1
    )
    providers: list[_Provider] = Field(min_length=1)

    def covers(self, group: str, plural: str) -> bool:
        names = {"*.*", f"*.{group}", f"{plural}.{group}".rstrip(".")}
        return not names.isdisjoint(self.resources)


class _Configuration(ConfigModel):
    api_version: Literal["apiserver.config.k8s.io/v1", "v1"]
    kind: Literal["EncryptionConfiguration", "EncryptionConfig"]
    resources: list[_Section] = Field(min_length=1)


class _Seal(NamedTuple):
    prefix: bytes
    cipher: Cipher | None


_IDENTITY = _Seal(b"", None)


class Encryption:
    def __init__(self, path: Path | None = None) -> None:
        """Without a file, nothing is encrypted. Raises ConfigError."""
        sections = load_config(_Configuration, path).resources if path else []
        try:
            self._sections = [(section, list(_seals_in(section))) for section in sections]
        except ValueError as error:
            raise ConfigError(f"{path}: {error}") from None
        self._seals = cache(self._find_seals)

    def prefix_for(self, collection: str) -> bytes:
        """Of the values that are written now."""
        return self._seals(collection)[0].prefix

    def seal(self, collection: str, place: bytes, body: bytes) -> bytes:
        prefix, cipher = self._seals(collection)[0]
        return prefix + cipher.encrypt(body, place) if cipher else body

    def unseal(self, collection: str, place: bytes, stored: bytes) -> tuple[bytes, bytes]:
        """The body, and the prefix that it had. Raises Unreadable, or ValueError for what no key could open."""
        seals = self._seals(collection)
        named = _PREFIX.match(stored)
        if not named and _IDENTITY in seals:
            return stored, b""
        if not named and not stored.startswith(_PLAIN):
            raise ValueError("it is neither an object nor encrypted")
        for prefix, cipher in seals:
            if cipher and stored.startswith(prefix):
                with contextlib.suppress(ValueError):
                    # CBC by itself does not always notice a wrong key.
                    if (body := cipher.decrypt(stored[len(prefix) :], place)).startswith(_PLAIN):
                        return body, prefix
        needed = (
            f"the {named[1].decode()} key {named[2].decode()!r} that encrypted it"
            if named
            else "the identity provider"
        )
        raise Unreadable(
            f"cannot read {place.decode()} in etcd: --encryption-provider-config must list {needed}"
        )

    def _find_seals(self, collection: str) -> list[_Seal]:
        group, _, plural = collection.partition("/")
        fitting = [
            seals
            for section, seals in self._sections
            if section.covers("" if group == "core" else group, plural)
        ]
        return [seal for seals in fitting if group != OWN_GROUP for seal in seals] or [_IDENTITY]


def _seals_in(section: _Section) -> Iterator[_Seal]:
    for provider in section.providers:
        if provider.identity is not None:
            yield _IDENTITY
        for name, make_cipher in CIPHERS.items():
            for key in keys.keys if (keys := getattr(provider, name)) else ():
                try:
                    secret = base64.b64decode("".join(key.secret.split()), validate=True)
                    yield _Seal(f"k8s:enc:{name}:v1:{key.name}:".encode(), make_cipher(secret))
                except ValueError as error:
                    raise ValueError(f"the base64 secret of the {name} key {key.name!r}: {error}") from None
