"""The signed envelope.

    {"format": "tipstaff-bundle", "version": 1, "payload": "JSON text", "signatures": {"KEY ID": "base64"}}

A signature covers the purpose and then the payload's exact text, so nothing is canonicalised, and nothing
in the payload is parsed before it is known to be the org's. Each format version signs under its own purpose.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tipstaff._base.limits import MB, POLICY_BYTES
from tipstaff._errors import PolicyError, TipstaffError
from tipstaff._files.yaml import Document
from tipstaff._org.document import OrgDocument
from tipstaff._org.keys import PublicKeys, key_id

BUNDLE = "tipstaff-bundle"
ANSWER = "tipstaff-answer"
"""A reviewer's answer on its way from the console to an agent."""

TOO_LARGE = f"the bundle is larger than the limit of {POLICY_BYTES // MB} MB"


class Rejected(TipstaffError):
    """Why a bundle cannot be had or trusted. Whoever catches it adds the place."""


class Bundle(NamedTuple):
    document: OrgDocument
    text: str
    signers: tuple[str, ...]
    """The ids of the trusted keys whose signatures hold."""


class BundleId(NamedTuple):
    """A console that was restored from a backup may use a serial again, so the text counts too."""

    serial: int
    digest: str

    @classmethod
    def of(cls, document: OrgDocument, text: str) -> "BundleId":
        return cls(document.serial, sha256(text.encode("utf-8", "replace")).hexdigest()[:16])

    def __str__(self) -> str:
        return f"{self.serial}-{self.digest}"


def seal(purpose: str, content: Mapping[str, Any], keys: Iterable[Ed25519PrivateKey]) -> str:
    payload = json.dumps(content, separators=(",", ":"))
    message = _message(purpose, payload)
    signatures = {key_id(key.public_key()): b64encode(key.sign(message)).decode() for key in keys}
    return json.dumps({"format": purpose, "version": 1, "payload": payload, "signatures": signatures}) + "\n"


def unseal(purpose: str, text: str, keys: PublicKeys) -> tuple[Any, tuple[str, ...]]:
    """The content, and the trusted keys that signed it."""
    payload, signatures = read_envelope(purpose, text)
    claimed = [name for name in keys if name in signatures]
    if not claimed:
        raise Rejected(f"the bundle has no signature from a trusted key ({', '.join(keys)})")
    message, signers = _message(purpose, payload), []
    for name in claimed:
        try:
            keys[name].verify(b64decode(signatures[name], validate=True), message)
        except (InvalidSignature, ValueError, TypeError):
            continue
        signers.append(name)
    if not signers:
        raise Rejected("the bundle's signature does not match: it was altered after it was signed")
    return _content(payload), tuple(signers)


def read_envelope(purpose: str, text: str) -> tuple[str, dict[str, Any]]:
    """The payload and its signatures, neither of them checked."""
    if not text.strip():
        raise Rejected("the bundle is empty")
    try:
        envelope = json.loads(text)
    except (ValueError, RecursionError):
        if text.lstrip().startswith("<"):
            raise Rejected("this is a web page, not a bundle") from None
        if text.startswith('{"format"'):
            raise Rejected("the bundle is truncated or damaged") from None
        envelope = None
    match envelope:
        case {"format": kind, "version": version} if kind == purpose and version != 1:
            raise Rejected("the bundle's format is not version 1; upgrade Tipstaff")
        case {"format": kind, "payload": str(payload), "signatures": dict(signatures), "version": 1} if (
            kind == purpose
        ):
            return payload, signatures
    raise Rejected("this is not a signed bundle; make one with `tipstaff org sign`")


def sign(document: OrgDocument, keys: Iterable[Ed25519PrivateKey]) -> str:
    text = seal(BUNDLE, document.plain(), keys)
    if len(text) > POLICY_BYTES:
        raise Rejected(TOO_LARGE)
    return text


def verify(text: str, keys: PublicKeys, org: str | None) -> Bundle:
    """Check the signature, the content and the org's id. Expiry and serial are the holder's concern."""
    content, signers = unseal(BUNDLE, text, keys)
    document = _document(content)
    if org is not None and document.org != org:
        raise Rejected(f"the bundle belongs to another org, {document.org!r}, not {org!r}")
    return Bundle(document, text, signers)


def read_unverified(text: str) -> tuple[OrgDocument, list[str]]:
    """For display only: what a bundle says, and the keys that it claims."""
    payload, signatures = read_envelope(BUNDLE, text)
    return _document(_content(payload)), list(signatures)


def read_file(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return decode(file.read(POLICY_BYTES + 1))
    except OSError as error:
        raise Rejected(f"cannot read the bundle: {error.strerror}") from None


def decode(data: bytes) -> str:
    if len(data) > POLICY_BYTES:
        raise Rejected(TOO_LARGE)
    return data.decode("utf-8-sig", "replace")


def _message(purpose: str, payload: str) -> bytes:
    return f"{purpose} 1\n{payload}".encode("utf-8", "surrogatepass")


def _content(payload: str) -> Any:
    try:
        return json.loads(payload)
    except (ValueError, RecursionError):
        raise Rejected("the bundle's content is not JSON") from None


def _document(content: Any) -> OrgDocument:
    try:
        return Document(content, "content").validate(OrgDocument)
    except PolicyError as error:
        raise Rejected(f"this version of Tipstaff cannot use the bundle: {error}") from None
