"""A webhook, signed as Standard Webhooks."""

import hmac
import json
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from tipstaff._base.digest import digest
from tipstaff._notify.post import post
from tipstaff._notify.target import Event, NotSent, Target, cut

_BODY_BYTES = 20_000


class Webhook(Target):
    def __init__(self, url: str, secrets: str, place: str) -> None:
        """Several secrets, with spaces between them, each sign. Raises `ValueError` for a bad one."""
        self._url, self._keys = url, [_key(secret) for secret in secrets.split()]
        self.name, self.key = f"the webhook at {urlsplit(url).hostname} ({place})", f"webhook {digest(url)}"

    def send(self, events: Sequence[Event]) -> None:
        (event,) = events
        id = "msg_" + digest(f"{event['data']['id']} {event['type']}")
        now, body = str(int(time.time())), _body(event)
        signed = f"{id}.{now}.".encode() + body
        signatures = (f"v1,{b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in self._keys)
        headers = {"webhook-id": id, "webhook-timestamp": now, "webhook-signature": " ".join(signatures)}
        status, pause, _ = post(self._url, headers, body)
        if status == 410:
            raise NotSent("HTTP 410, so it is sent nothing more", retry=False, is_gone=True)
        if not 200 <= status < 300:
            hint = "; redirects are not followed" if 300 <= status < 400 else ""
            raise NotSent(f"HTTP {status}{hint}", retry=True, pause=pause)


def _key(secret: str) -> bytes:
    text = secret.removeprefix("whsec_").rstrip("=")
    try:
        key = b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if not 24 <= len(key) <= 64:
        raise ValueError("needs `whsec_` and then 24 to 64 random bytes in base64")
    return key


def _body(event: Event) -> bytes:
    """The event as JSON. One that is too large loses the ends of its long texts, or else its arguments."""
    data = event["data"]
    if len(body := _json(event)) <= _BODY_BYTES:
        return body
    for limit in (2000, 200):
        short = _shortened(data, limit) | {"url": data["url"], "cut": True}
        if len(body := _json(event | {"data": short})) <= _BODY_BYTES:
            return body
    return _json(event | {"data": short | {"args": {}}})


def _shortened(value: Any, limit: int) -> Any:
    if isinstance(value, dict):
        return {name: _shortened(item, limit) for name, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item, limit) for item in value]
    return cut(value, limit) if isinstance(value, str) else value


def _json(event: Event) -> bytes:
    return json.dumps(event, separators=(",", ":")).encode()
