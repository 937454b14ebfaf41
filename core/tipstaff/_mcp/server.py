"""How a server is reached: by a command, or by a URL with headers from the environment. It needs no SDK."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

from tipstaff._base.loopback import is_loopback
from tipstaff._errors import TipstaffError

if TYPE_CHECKING:
    from tipstaff._policy.policy import Policy

HEADER_PREFIX = "TIPSTAFF_MCP_HEADER_"


@dataclass(frozen=True, repr=False)
class Server:
    url: str | None
    command: Sequence[str]
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, url: str | None, command: Sequence[str] | None) -> Self:
        """Raises `TipstaffError` for what cannot work, and also where the SDK is missing."""
        if find_spec("mcp") is None:
            raise TipstaffError("this command needs the MCP SDK; install tipstaff[mcp]")
        if (url is None) == (not command):
            raise TipstaffError("give either --url URL, or the server's command after --")
        if url is None:
            return cls(None, tuple(command or ()))
        try:
            address = urlsplit(url if url.isprintable() else "")
            if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
                raise ValueError
        except ValueError:
            raise TipstaffError("--url must be an http:// or https:// address") from None
        if "@" in address.netloc:
            raise TipstaffError(f"any process can read a password in --url; set {HEADER_PREFIX}AUTHORIZATION")
        if (headers := _headers()) and address.scheme == "http" and not is_loopback(address.hostname):
            raise TipstaffError("headers go to another machine only over https://; change --url")
        return cls(url, (), headers)


def policy_secrets(policy: "Policy") -> list[str]:
    """The variables from which the policy takes a webhook's key or address."""
    return [entry.secret_env or entry.slack_env or "" for entry in policy.settings.approvals.notify]


def child_environment(secrets: Collection[str]) -> dict[str, str]:
    """All but Tipstaff's own tokens and addresses. The org's pin stays, for a server that is governed too."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == "TIPSTAFF_ORG" or not (name.startswith("TIPSTAFF_") or name in secrets)
    }


def _headers() -> dict[str, str]:
    headers = {}
    for variable, value in os.environ.items():
        if variable.startswith(HEADER_PREFIX):
            name = variable.removeprefix(HEADER_PREFIX).replace("_", "-").lower()
            if not (re.fullmatch(r"[a-z0-9-]+", name) and re.fullmatch(r"[ -~]+", value.strip())):
                raise TipstaffError(f"{variable} must name a header, and hold one line of ASCII")
            headers[name] = value.strip()
    return headers
