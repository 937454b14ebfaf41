"""A loopback server that stands for a webhook's receiver or for Slack."""

import json
import os
import threading
import time
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks import Webhook

from tests.support.org import eventually

SECRET = "whsec" + "_" + b64encode(b"only for these tests: 32 bytes..").decode()
HANG, DROP = "hang", "drop"


class Post(NamedTuple):
    path: str
    headers: dict
    body: bytes
    at: float

    @property
    def json(self):
        return json.loads(self.body)

    def verified(self, secret=SECRET):
        return Webhook(secret).verify(self.body, self.headers)


class Receiver:
    """Gives the `replies` in turn, and then `usual`: a status, (status, headers, body), `HANG` or `DROP`."""

    def __init__(self, *replies, usual=200, tls=None):
        self.posts, self.replies, self.usual = [], list(replies), usual
        self.released = threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                reply = receiver.replies.pop(0) if receiver.replies else receiver.usual
                receiver.posts.append(Post(self.path, dict(self.headers), body, time.monotonic()))
                if reply == HANG:
                    receiver.released.wait()
                if reply in (HANG, DROP):
                    return
                status, headers, text = (reply, {}, "ok") if isinstance(reply, int) else reply
                self.send_response(status)
                for name, value in {**headers, "Content-Length": str(len(text))}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(text.encode())

            do_GET = do_CONNECT = do_POST

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.token = os.urandom(12).hex()
        self.url = f"{self.origin}/services/{self.token}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def wait(self, count):
        eventually(lambda: len(self.posts) >= count)
        return self.posts

    def events(self):
        """The type, request and status of each signed post."""
        events = [post.verified() for post in self.posts]
        return [(event["type"], event["data"]["id"], event["data"]["status"]) for event in events]

    def close(self):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()


def senders():
    return {thread for thread in threading.enumerate() if thread.name == "tipstaff-notify"}


def webhook(receiver):
    return {"webhook": receiver.url, "secret_env": "APPROVALS_SECRET"}


def event(type="requested", id="r1", **data):
    usual = {
        "id": id,
        "tool": "refund",
        "args": {"amount": 1200},
        "agent": "support",
        "session": "s1",
        "reasons": ["a large refund"],
        "expires": int(time.time()) + 300,
        "url": None,
        "replaces": None,
        "status": "waiting" if type == "requested" else "approved",
        "edited": False,
        "for_session": False,
        "answers": [] if type == "requested" else [{"by": "ann", "approved": True}],
    }
    return {"type": f"approval.{type}", "data": usual | data}
