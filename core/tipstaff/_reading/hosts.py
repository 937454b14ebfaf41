"""The host that an HTTP client would contact. Where clients disagree, the host is in doubt."""

import re

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]{0,31})://")
_NOT_FETCHED = frozenset({"about", "blob", "data", "file", "jar", "javascript", "unix", "view-source"})
_AUTHORITY = re.compile(r"[^/?#]*")
# A backslash, a space or a second `@` ends the authority for some clients and not for others.
_PARTS = re.compile(
    r"(?:(?P<user>[^@\\\[\]\s\x00-\x1f\x7f]*)@)?"
    r"(?P<host>\[[0-9A-Fa-f:.]+\]|[^@\\\[\]\s:%]+)"
    r"(?::(?P<port>[^@\\]*))?"
)
_PORT = re.compile(r"[0-9]{0,5}")
_NAME = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_PLAIN_NUMBER = re.compile(r"0|[1-9][0-9]*|0x[0-9a-f]+")
_AUTHORITY_LENGTH = 8192
_NAME_LENGTH = 253


def read_host(url_or_host: str) -> str | None:
    """The host in its one canonical spelling, or None where it is in doubt."""
    text = url_or_host[:_AUTHORITY_LENGTH]
    scheme = _SCHEME.match(text)
    if scheme and scheme[1].lower() in _NOT_FETCHED:
        return None
    start = scheme.end() if scheme else 2 if text[:2] == "//" else 0
    authority = _AUTHORITY.match(text, start)
    if authority is None or authority.end() == _AUTHORITY_LENGTH:
        return None
    parts = _PARTS.fullmatch(authority[0])
    if parts is None:
        return _ipv6(text) if text.count(":") > 1 and not start else None
    user, host, port = parts.groups()
    if user and (not user.isascii() or (":" in user and not start)):  # `mailto:a@b` names no host
        return None
    # After `git@host:` comes a path, not a port.
    if port and (start or not user) and not (_PORT.fullmatch(port) and int(port) < 65536):
        return None if start else _ipv6(text)
    return _ipv6(host[1:-1]) if host[0] == "[" else _name_or_ipv4(host)


def _name_or_ipv4(host: str) -> str | None:
    name = (host.lower() if host.isascii() else _punycode(host)).removesuffix(".")
    if len(name) > _NAME_LENGTH or not _NAME.fullmatch(name):
        return None
    return _ipv4(name) if _NUMBER.fullmatch(name.rpartition(".")[2]) else name


def _punycode(host: str) -> str:
    """Empty unless IDNA 2003 (urllib) and IDNA 2008 (requests, browsers) agree, which for `ß` they do not."""
    import idna

    if len(host) > _NAME_LENGTH:
        return ""
    try:
        old, new = host.encode("idna").lower(), idna.encode(host, uts46=True)
    except UnicodeError:
        return ""
    return new.decode() if old == new else ""


def _ipv4(name: str) -> str | None:
    """Reads `127.1`, `0x7f.0.0.1` and `2130706433`. A leading zero is octal to some resolvers only."""
    pieces = name.split(".")
    if len(pieces) > 4 or not all(map(_PLAIN_NUMBER.fullmatch, pieces)):
        return None
    *leading, last = (int(piece, 0) for piece in pieces)
    try:
        return ".".join(map(str, bytes(leading) + last.to_bytes(4 - len(leading))))
    except (ValueError, OverflowError):
        return None


def _ipv6(text: str) -> str | None:
    from ipaddress import IPv6Address

    try:
        address = IPv6Address(text)
    except ValueError:
        return None
    return None if address.scope_id else str(address.ipv4_mapped or address)


class HostPattern:
    """`example.com` is that host alone, `*.example.com` its subdomains, and `*` any host."""

    def __init__(self, text: str) -> None:
        self.text = text
        bare = text.strip()
        self._host: str | None = None
        self._suffix: str | None = None
        if bare == "*":
            self._suffix = ""
            return
        name = bare.removeprefix("*.")
        host = read_host(name)
        has_port = name.count(":") == 1 or "]:" in name
        if host is None or has_port or any(mark in name for mark in "/@?#"):
            hint = f"; did you mean {host!r}?" if host else "; write 'example.com', '*.example.com' or '*'"
            raise ValueError(f"{text[:80]!r} is not a host pattern{hint}")
        if name == bare:
            self._host = host
        elif ":" in host or host.rpartition(".")[2].isdigit():
            raise ValueError(f"the host pattern {text!r} asks for subdomains of an address")
        else:
            self._suffix = f".{host}"

    def __repr__(self) -> str:
        return f"HostPattern({self.text!r})"

    def covers(self, host: str | None) -> bool:
        if host is None:
            return False
        return host == self._host if self._suffix is None else host.endswith(self._suffix)

    def may_match(self, host: str | None) -> bool:
        return host is None or self.covers(host)
