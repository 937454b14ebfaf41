"""One HTTP POST to a URL that must never reach a log."""

import logging
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from tipstaff._base.locks import ForkSafeLock
from tipstaff._base.loopback import is_loopback
from tipstaff._notify.target import NotSent

if TYPE_CHECKING:
    import ssl

    import httpx

TIMEOUT_SECONDS = 15
# httpx logs each URL. httpcore logs errors and the answer's headers, which may repeat it.
_LOGGERS = ("httpx", *(f"httpcore.{part}" for part in ("connection", "http11", "proxy", "socks")))
_is_posting = ContextVar("tipstaff_posting", default=False)
_preparing = ForkSafeLock()


class Reply(NamedTuple):
    status: int
    pause: float
    """The seconds for which the receiver should be left alone."""
    start: bytes
    """The first bytes of a refusal's body. They may repeat the URL."""


def check_url(url: str) -> None:
    """Raises a `ValueError` that does not repeat the URL."""
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable or not url.isprintable() or " " in url:
        raise ValueError("needs an https URL with a host")
    if parts.scheme == "http" and not is_loopback(parts.hostname):
        raise ValueError("needs an https URL; plain http is only for localhost")


def post(url: str, headers: Mapping[str, str], body: bytes) -> Reply:
    """Follows no redirect. Raises `NotSent` where there is no answer."""
    posting = _is_posting.set(True)
    try:
        with _client(url) as client, client.stream("POST", url, headers=headers, content=body) as response:
            start = b""
            if response.is_client_error:
                with suppress(Exception):
                    start = next(response.iter_raw(), b"")[:100]
            return Reply(response.status_code, _pause(response), start)
    except Exception as error:
        # The error's own text may hold the URL, or a proxy's password.
        is_certificate = "CERTIFICATE_VERIFY_FAILED" in str(error)
        why = "its certificate is not trusted" if is_certificate else f"no answer ({type(error).__name__})"
        raise NotSent(why, retry=True) from None
    finally:
        _is_posting.reset(posting)


def _client(url: str) -> "httpx.Client":
    with _preparing:
        import encodings.idna  # noqa: F401  Or the first connection would import it, outside the lock.

        import httpx

        _hush_loggers()
        is_plain = urlsplit(url).scheme == "http"
        return httpx.Client(
            headers={
                "Content-Type": "application/json",
                "Accept-Encoding": "identity",
                "User-Agent": "tipstaff",
            },
            timeout=TIMEOUT_SECONDS,
            verify=_trust(is_plain, os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")),
            # Plain HTTP is for loopback, and a proxy named in the environment would read it all.
            trust_env=not is_plain,
        )


@cache
def _trust(is_plain: bool, *environment: str | None) -> "ssl.SSLContext":
    """Loading the certificates is slow, so it is done once, and not for plain HTTP."""
    import ssl

    import httpx

    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else httpx.create_ssl_context()


@cache
def _hush_loggers() -> None:
    """The program's own requests are logged as before."""
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(lambda record: not _is_posting.get())


def _pause(response: "httpx.Response") -> float:
    from email.utils import parsedate_to_datetime  # Already imported, by httpx.

    asked = response.headers.get("retry-after", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        return max(1, float(asked))
    with suppress(ValueError, OverflowError):
        return max(1, parsedate_to_datetime(asked).timestamp() - time.time())
    return 1 if response.status_code in (429, 502, 504) else 0


if hasattr(os, "register_at_fork"):
    # A child that is forked in the middle of another thread's import could never import that module.
    os.register_at_fork(
        before=_preparing.acquire, after_in_parent=_preparing.release, after_in_child=_preparing.release
    )
