"""One HTTP connection to the org's server, with a time limit, a size limit and a way to hang up."""

import socket
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx

from tipstaff._base.limits import POLICY_BYTES
from tipstaff._base.loopback import is_loopback
from tipstaff._errors import PolicyError
from tipstaff._org.bundle import TOO_LARGE, Rejected

TOKEN_VARIABLE = "TIPSTAFF_DEVICE_TOKEN"
JSON = {"Content-Type": "application/json"}
WANTED_HEADER = "Tipstaff-Wanted"
"""A console does not know the bundle that the agent holds, and asks for it."""


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


def check_token(url: str, token: str) -> None:
    parts = urlsplit(url)
    if not (token.isascii() and token.isprintable()):
        raise PolicyError(f"{TOKEN_VARIABLE} may hold only printable ASCII characters")
    if parts.scheme != "https" and not is_loopback(parts.hostname):
        raise PolicyError(f"{TOKEN_VARIABLE} is never sent over plain HTTP; use https for {parts.hostname}")


class Link:
    """Used by one thread, though any thread may `hang_up`. It follows no redirect, so the token stays put."""

    def __init__(self, url: str, token: str, timeout: float) -> None:
        self._url, self._token, self._timeout = urlsplit(url), token, timeout
        self._client: httpx.Client | None = None
        self._socket: socket.socket | None = None
        self._hung_up = False

    def request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None, wait: float = 0
    ) -> Reply:
        """`wait` is how long the server was invited to hold the request. Raises `Rejected`."""
        seconds = self._timeout + wait
        deadline = time.monotonic() + seconds
        try:
            with self._connect().stream(
                method,
                url,
                headers=headers,
                content=body,
                timeout=httpx.Timeout(self._timeout, read=seconds),
                extensions={"trace": self._trace},
            ) as response:
                self._check(response)
                data = bytearray()
                for chunk in response.iter_raw():
                    data += chunk
                    if len(data) > POLICY_BYTES:
                        raise Rejected(TOO_LARGE)
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
                return Reply(response.status_code, response.headers, bytes(data))
        except httpx.TimeoutException:
            raise Rejected(f"the server is too slow: no whole answer within {self._timeout:g} s") from None
        except httpx.ConnectError as error:
            raise Rejected(f"cannot connect to the server: {error}") from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
            raise Rejected(f"the request failed: {error}") from None

    def hang_up(self) -> None:
        self._hung_up = True
        if self._socket is not None:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        if self._client is not None:
            self._client.close()

    def _connect(self) -> httpx.Client:
        if self._client is None:
            # Asking for no compression keeps a small answer from swelling past the size limit.
            headers = {"Accept-Encoding": "identity", "User-Agent": "tipstaff"}
            if self._token:
                headers["Authorization"] = f"Bearer {self._token}"
            # Loading the system's certificates is slow, so plain HTTP gets a context that trusts none.
            verify = self._url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            # A proxy named in the environment must not see a token that was meant for loopback.
            direct = self._url.scheme == "http" and is_loopback(self._url.hostname)
            self._client = httpx.Client(headers=headers, verify=verify, trust_env=not direct)
        return self._client

    def _check(self, response: httpx.Response) -> None:
        status = response.status_code
        if status in (401, 403, 429) and "www-authenticate" in response.headers:
            advice = f"check {TOKEN_VARIABLE}" if self._token else f"set {TOKEN_VARIABLE}"
            raise Rejected(f"the server refused this device (HTTP {status}); {advice}")
        if response.has_redirect_location:
            raise Rejected(f"the server redirects (HTTP {status}); give the final URL")
        if status not in (200, 304) and not (status == 409 and WANTED_HEADER in response.headers):
            raise Rejected(f"the server answered with an error: HTTP {status}")

    def _trace(self, event: str, info: Mapping[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = info["return_value"].get_extra_info("socket")
            if self._hung_up:
                self.hang_up()
