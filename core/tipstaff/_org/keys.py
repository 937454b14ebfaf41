"""The org's Ed25519 keys, kept as PEM files that OpenSSL also reads."""

import os
import re
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from tipstaff._errors import PolicyError

PublicKeys = dict[str, Ed25519PublicKey]
"""By `key_id`."""

_PUBLIC_BLOCK = re.compile(rb"-----BEGIN PUBLIC KEY-----[^-]*-----END PUBLIC KEY-----")
_KEY_FILE_BYTES = 64 * 1024


def key_id(key: Ed25519PublicKey) -> str:
    return sha256(key.public_bytes_raw()).hexdigest()[:16]


def public_pem(key: Ed25519PrivateKey) -> bytes:
    return key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)


def generate(folder: Path) -> Ed25519PrivateKey:
    """Write `org.key`, for its owner's eyes alone, and `org.pub`. Neither is ever overwritten."""
    private, public = folder / "org.key", folder / "org.pub"
    for path in (private, public):
        if os.path.lexists(path):
            raise PolicyError(f"{path}: already exists; to rotate keys, make the new pair in another folder")
    key = Ed25519PrivateKey.generate()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with open(private, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()))
        public.write_bytes(public_pem(key))
    except OSError as error:
        raise PolicyError(f"{folder}: cannot write the keys: {error.strerror}") from None
    return key


def load_private(path: str | Path) -> Ed25519PrivateKey:
    try:
        key = pem.load_pem_private_key(_read(path), password=None)
    except PolicyError:
        raise
    except TypeError:
        raise PolicyError(f"{path}: the key has a passphrase; give a decrypted copy") from None
    except (ValueError, UnsupportedAlgorithm):
        raise PolicyError(f"{path}: not a private key; use the org.key from `tipstaff org keygen`") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise PolicyError(f"{path}: not an Ed25519 key")
    return key


def load_public(paths: Iterable[str | Path]) -> PublicKeys:
    """Every key in these files. One file may hold several."""
    keys: PublicKeys = {}
    for path in paths:
        data = _read(path)
        if b"PRIVATE KEY" in data:
            raise PolicyError(f"{path}: this is the private key; agents need only org.pub")
        try:
            found = [pem.load_pem_public_key(block) for block in _PUBLIC_BLOCK.findall(data)]
        except (ValueError, UnsupportedAlgorithm):
            found = []
        if not found:
            raise PolicyError(f"{path}: not a public key; use the org.pub from `tipstaff org keygen`")
        for key in found:
            if not isinstance(key, Ed25519PublicKey):
                raise PolicyError(f"{path}: not an Ed25519 key")
            keys[key_id(key)] = key
    return keys


def _read(path: str | Path) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(_KEY_FILE_BYTES)
    except OSError as error:
        raise PolicyError(f"{path}: cannot read the org's key: {error.strerror}") from None
