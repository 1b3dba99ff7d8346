"""The keys that sign and verify JSON Web Tokens. A key that cannot be used raises ValueError."""

import base64
import hashlib
import re
from collections.abc import Mapping
from typing import Any

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509 import load_pem_x509_certificate

LEGACY_ISSUER = "kubernetes/serviceaccount"
_BLOCK = re.compile(rb"-----BEGIN ([A-Z ]+)-----.+?-----END \1-----", re.DOTALL)
_CURVES = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}


class VerifyingKey:
    def __init__(self, key: object) -> None:
        if isinstance(key, rsa.RSAPublicKey):
            self.algorithm = "RS256"
        elif isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name in _CURVES:
            self.algorithm = _CURVES[key.curve.name]
        else:
            raise ValueError("the key must be RSA, or ECDSA on P-256, P-384 or P-521")
        self._key = key
        der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
        self.id = base64.urlsafe_b64encode(hashlib.sha256(der).digest()).decode().rstrip("=")

    def claims_of(self, token: str) -> dict[str, Any] | None:
        """None unless this key signed it. No claim is checked."""
        unchecked: Any = {f"verify_{claim}": False for claim in ("exp", "nbf", "iat", "aud")}
        try:
            return jwt.decode(token, self._key, [self.algorithm], unchecked)
        except jwt.InvalidTokenError:
            return None

    def jwk(self) -> dict[str, Any]:
        numbers = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self._key, as_dict=True)
        numbers.pop("key_ops", None)
        return {**numbers, "use": "sig", "kid": self.id, "alg": self.algorithm}


class SigningKey:
    def __init__(self, pem: bytes) -> None:
        self._key = _private_key(pem)
        self.public = VerifyingKey(self._key.public_key())

    def sign(self, claims: Mapping[str, Any]) -> str:
        return jwt.encode(
            dict(claims), self._key, self.public.algorithm, {"kid": self.public.id, "typ": None}
        )


def verifying_keys(pem: bytes) -> list[VerifyingKey]:
    """From any mix of public keys, private keys and certificates."""
    keys = []
    for block in _BLOCK.finditer(pem):
        if block[1].endswith(b"PRIVATE KEY"):
            keys.append(VerifyingKey(_private_key(block[0]).public_key()))
        elif block[1].endswith(b"PUBLIC KEY"):
            keys.append(VerifyingKey(serialization.load_pem_public_key(block[0])))
        elif block[1] == b"CERTIFICATE":
            keys.append(VerifyingKey(load_pem_x509_certificate(block[0]).public_key()))
    if not keys:
        raise ValueError("holds no PEM key")
    return keys


def detached_signature(content: str, key_id: str, secret: str) -> str:
    """A JWS with its payload left out, as `cluster-info` carries them."""

    def encoded(data: bytes) -> bytes:
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    # kubeadm compares the text, so the header must be exactly this.
    header = encoded(b'{"alg":"HS256","kid":"%s"}' % key_id.encode())
    signature = jwt.get_algorithm_by_name("HS256").sign(
        header + b"." + encoded(content.encode()), secret.encode()
    )
    return (header + b".." + encoded(signature)).decode()


def _private_key(pem: bytes) -> Any:
    try:
        return serialization.load_pem_private_key(pem, None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("is not an unencrypted PEM private key") from None
