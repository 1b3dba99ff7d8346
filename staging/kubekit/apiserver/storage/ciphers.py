"""The providers of encryption at rest. Each takes its key, and raises ValueError for a bad key or bad data."""

import os
from collections.abc import Callable
from typing import Protocol

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import ciphers, padding
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox


class Cipher(Protocol):
    """`place` is the value's key in etcd."""

    def encrypt(self, data: bytes, place: bytes) -> bytes: ...
    def decrypt(self, data: bytes, place: bytes) -> bytes: ...


class _AesGcm:
    """A value that has been moved to another place cannot be decrypted."""

    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(_of_length(key, 16, 24, 32))

    def encrypt(self, data: bytes, place: bytes) -> bytes:
        nonce = os.urandom(12)
        return nonce + self._cipher.encrypt(nonce, data, place)

    def decrypt(self, data: bytes, place: bytes) -> bytes:
        try:
            return self._cipher.decrypt(data[:12], data[12:], place)
        except InvalidTag:
            raise ValueError("wrong key") from None


class _AesCbc:
    def __init__(self, key: bytes) -> None:
        self._aes = ciphers.algorithms.AES(_of_length(key, 16, 24, 32))

    def encrypt(self, data: bytes, place: bytes) -> bytes:
        vector = os.urandom(16)
        padder = padding.PKCS7(128).padder()
        encryptor = ciphers.Cipher(self._aes, ciphers.modes.CBC(vector)).encryptor()
        return vector + encryptor.update(padder.update(data) + padder.finalize()) + encryptor.finalize()

    def decrypt(self, data: bytes, place: bytes) -> bytes:
        decryptor = ciphers.Cipher(self._aes, ciphers.modes.CBC(data[:16])).decryptor()
        unpadder = padding.PKCS7(128).unpadder()
        return unpadder.update(decryptor.update(data[16:]) + decryptor.finalize()) + unpadder.finalize()


class _Secretbox:
    def __init__(self, key: bytes) -> None:
        self._box = SecretBox(_of_length(key, 32))

    def encrypt(self, data: bytes, place: bytes) -> bytes:
        return bytes(self._box.encrypt(data))

    def decrypt(self, data: bytes, place: bytes) -> bytes:
        try:
            return self._box.decrypt(data)
        except CryptoError:
            raise ValueError("wrong key") from None


def _of_length(key: bytes, *lengths: int) -> bytes:
    if len(key) not in lengths:
        raise ValueError(f"must be {' or '.join(map(str, lengths))} bytes long, and is {len(key)}")
    return key


CIPHERS: dict[str, Callable[[bytes], Cipher]] = {
    "aesgcm": _AesGcm,
    "aescbc": _AesCbc,
    "secretbox": _Secretbox,
}
