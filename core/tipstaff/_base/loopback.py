"""Whether a host is this machine, which is the only place that a secret may go over plain HTTP."""

from ipaddress import ip_address


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False
