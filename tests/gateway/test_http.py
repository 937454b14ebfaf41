"""A remote server that the test scripts, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.gateway.wired import Office, Wire, new, text, tool, until
from tests.support.fake_secrets import PASSWORD
from tipstaff._errors import TipstaffError
from tipstaff._mcp.listing import list_tools
from tipstaff._mcp.messages import MESSAGE_BYTES
from tipstaff._mcp.server import Server

pytestmark = pytest.mark.mcp

JSON, EVENTS = {"content-type": "application/json"}, {"content-type": "text/event-stream"}
TOOLS = [tool("look", region={"type": "string", "default": "Zürich", "x-mcp-header": "Region"})]
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "serverInfo": {"name": "a", "version": "1"},
    },
    "tools/list": {"tools": TOOLS},
}


def reply(message, result):
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode()


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        message = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        self.server.seen.append((name := message.get("method", self.command), self.path, self.headers))
        if name in self.server.script:
            status, headers, body = self.server.script[name](message, self)
        elif "id" in message:
            session = {"mcp-session-id": "one"} if name == "initialize" else {}
            status, headers, body = 200, JSON | session, reply(message, RESULTS.get(name, {}))
        else:
            status, headers, body = 405 if name == "GET" else 202, {}, b""
        if status:
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_DELETE = respond

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.script, self.seen = f"http://127.0.0.1:{self.server_port}/mcp", {}, []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def headers_of(self, name):
        return [headers for each, _, headers in self.seen if each == name]

    def handle_error(self, *_):
        pass

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    office = Office(tmp_path_factory.mktemp("remote"), "tier: autonomous\nspin: {exempt: ['*']}")
    headers = {
        "TIPSTAFF_MCP_HEADER_AUTHORIZATION": f"Bearer {PASSWORD}",
        "TIPSTAFF_MCP_HEADER_X_API_KEY": "k",
    }
    with Site() as site, Wire(office, "--url", site.url, **headers) as client:
        client.greet()
        yield site, client
    office.governor.close()
    assert PASSWORD not in client.errors + json.dumps(client.heard)
    assert [headers["mcp-session-id"] for headers in site.headers_of("DELETE")] == ["one"]


@pytest.fixture
def site(remote):
    remote[0].script, remote[0].seen = {}, []
    return remote[0]


@pytest.fixture
def client(remote):
    return remote[1]


@pytest.fixture(params=[dict, new], ids=["old", "new"])
def call(request, client):
    return lambda: client.ask("tools/call", **request.param(name="look"))


def test_each_revision_has_its_headers_and_the_users(site, client):
    client.call("look")
    client.ask("tools/call", **new(name="look"))
    old, modern = site.headers_of("tools/call")
    names = "mcp-session-id", "mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-region"
    assert [old[name] for name in names] == ["one", "2025-11-25", None, None, None]
    assert [modern[name] for name in names] == [
        None,
        "2026-07-28",
        "tools/call",
        "look",
        "=?base64?WsO8cmljaA==?=",
    ]
    for headers in old, modern:
        assert (headers["authorization"], headers["x-api-key"]) == (f"Bearer {PASSWORD}", "k")


ERROR = json.dumps(
    {"jsonrpc": "2.0", "id": None, "error": {"code": -32020, "message": "Its own words"}}
).encode()


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (lambda: (500, {}, PASSWORD.encode()), "HTTP 500"),
        (lambda: (401, JSON, b"{}"), "set TIPSTAFF_MCP_HEADER_AUTHORIZATION"),
        (lambda: (307, {"location": "/elsewhere"}, b""), "no redirect is followed"),
        (lambda: (400, JSON, ERROR), "Its own words"),
        (lambda: (202, {}, b""), "no reply"),
        (lambda: (200, {"content-type": "text/html"}, b"<p>"), "no reply"),
        (lambda: (200, JSON, b"{"), "cannot be understood"),
        (lambda: (200, JSON, reply({"id": 1}, text("\ud83d"))), ""),
        (lambda: (200, EVENTS, b": nothing\n\ndata: {"), "without a reply"),
        (lambda: (200, EVENTS, b"data: {\n\n"), ""),
        (lambda: (None, {}, b""), "cannot be reached"),
        (lambda: (200, JSON, b" " * (MESSAGE_BYTES + 1)), "larger than the limit"),
        (lambda: (200, EVENTS, b"data: " + b"a" * MESSAGE_BYTES), "larger than the limit"),
    ],
)
@pytest.mark.slow
def test_a_failure_ends_one_call_and_no_other(answer, told, call, site):
    site.script["tools/call"] = lambda *_: answer()
    assert told in call()["error"]["message"]
    site.script.clear()
    assert call()["result"] == {}
    assert {path for _, path, _ in site.seen} == {"/mcp"}


def test_a_large_event_passes(call, site):
    result = text("word " * 400_000)
    site.script["tools/call"] = lambda message, _: (200, EVENTS, b"data: %s\r\n\r\n" % reply(message, result))
    assert call()["result"] == result


def test_what_the_sdk_cannot_write_fails_alone(site, client):
    assert client.call("look", region="\ud83d")["result"]["isError"]
    assert client.call("look")["result"] == {}


@pytest.mark.parametrize("is_back", [True, False])
def test_a_broken_stream_is_resumed_or_fails(is_back, site, client):
    site.script["tools/call"] = lambda *_: (200, EVENTS, b"id: 7\nretry: 1\ndata:\n\n")
    site.script["GET"] = lambda *_: (
        (200, EVENTS, b"data: %s\n\n" % reply({"id": 0}, {})) if is_back else (503, {}, b"")
    )
    assert ("result" in client.call("look")) is is_back
    assert site.headers_of("GET")[-1]["last-event-id"] == "7"


def test_the_new_revision_cancels_by_closing_the_stream(site, client):
    closed = []
    site.script["tools/call"] = lambda _, handler: closed.append(handler.rfile.read()) or (None, {}, b"")
    id = client.start("tools/call", **new(name="look"))
    until(lambda: site.headers_of("tools/call"))
    client.send(method="notifications/cancelled", params={"requestId": id})
    assert until(lambda: closed) == [b""]
    assert site.headers_of("notifications/cancelled") == []


@pytest.mark.slow
def test_a_lost_session_ends_the_gateway_so_that_the_client_starts_anew(own_office):
    with Site() as site, Wire(own_office, "--url", site.url) as client:
        client.greet()
        site.script["ping"] = lambda *_: (404, {}, b"")
        assert "error" in client.ask("ping")
        assert (client.ended(), client.errors) == (2, "the server has ended the session\n")


def test_tools_are_listed_on_the_revision_that_the_server_speaks():
    with Site() as site:
        assert list_tools(Server.of(site.url, None)) == TOOLS
        site.script["initialize"] = lambda *_: (400, JSON, ERROR)
        assert list_tools(Server.of(site.url, None)) == TOOLS
        revisions = [headers["mcp-protocol-version"] for headers in site.headers_of("tools/list")]
    assert revisions == ["2025-11-25", "2026-07-28"]


@pytest.mark.parametrize(
    ("url", "command", "header", "told"),
    [
        (None, None, "a", "give either --url"),
        ("https://a.example", ["b"], "a", "give either --url"),
        ("https://a.example/\n", None, "a", "must be an http"),
        ("a.example/mcp", None, "a", "must be an http"),
        ("https://a.example:port", None, "a", "must be an http"),
        (f"https://ada:{PASSWORD}@a.example", None, "a", "any process can read"),
        ("http://a.example", None, PASSWORD, "only over https"),
        ("https://a.example", None, f"{PASSWORD}\nb: c", "TIPSTAFF_MCP_HEADER_KEY must"),
    ],
)
def test_an_address_that_cannot_work_safely_is_refused(url, command, header, told, monkeypatch):
    monkeypatch.setenv("TIPSTAFF_MCP_HEADER_KEY", header)
    with pytest.raises(TipstaffError, match=told) as raised:
        Server.of(url, command)
    assert PASSWORD not in str(raised.value)
