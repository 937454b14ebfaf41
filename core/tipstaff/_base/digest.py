"""Short digests that tie an approval, a count or a result to what it was about."""

from hashlib import sha256


def digest(text: str | bytes) -> str:
    return sha256(text if isinstance(text, bytes) else text.encode(errors="surrogatepass")).hexdigest()[:32]
