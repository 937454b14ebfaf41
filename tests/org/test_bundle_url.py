import gc
import os
import ssl
import threading
from datetime import datetime
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.support.org import Org, eventually, runs, step
from tipstaff import Governor, PolicyError
from tipstaff._org import bundle
from tipstaff._org.link import check_token

DENY_WIPE = {"tool_denies": [{"tool": "wipe", "action": "deny"}]}


class Site(ThreadingHTTPServer):
    """A plain file server whose `behave` a test may replace."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/org.bundle"
        self.text, self.behave, self.log, self.released = "", serve, [], threading.Event()

    def handle_error(self, *_):
        pass


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.behave(self)

    def reply(self, status, body=b"", **headers):
        self.server.log.append((status, self.headers))
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def serve(request):
    body = request.server.text.encode()
    etag = f'"{sha256(body).hexdigest()}"'
    request.reply(304) if request.headers["If-None-Match"] == etag else request.reply(200, body, ETag=etag)


def hang(request):
    request.server.log.append(("hung", request.headers))
    request.server.released.wait(60)


def drip(request):
    request.reply(200, **{"Content-Length": 10_000})
    while not request.server.released.wait(0.05):
        request.wfile.write(b" ")


@pytest.fixture
def site():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=[0.02], daemon=True).start()
        yield site
        site.released.set()
        site.shutdown()


def org_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("tipstaff-org")}


def test_a_new_bundle_arrives_in_the_background_and_an_unchanged_one_is_not_sent_again(org, governed, site):
    site.text = org.signed()
    governor = governed(bundle=site.url, refresh=0.05)
    assert step(governor, "wipe") == "ran"
    eventually(lambda: len(site.log) >= 3)
    assert [status for status, _ in site.log[:3]] == [200, 304, 304]
    site.text = org.signed(DENY_WIPE)
    eventually(lambda: step(governor, "wipe") == "org_deny")


FAULTS = {
    "slow": (hang, "too slow"),
    "dripping": (drip, "too slow"),
    "an error": (lambda request: request.reply(502, b"<h1>Bad gateway</h1>"), "an error: HTTP 502"),
    "an error page sent as a success": (lambda request: request.reply(200, b"<h1>Oops</h1>"), "a web page"),
    "a redirect": (lambda request: request.reply(302, Location="/elsewhere"), "redirects (HTTP 302)"),
    "a refusal": (
        lambda request: request.reply(401, **{"WWW-Authenticate": "Bearer"}),
        "set TIPSTAFF_DEVICE_TOKEN",
    ),
    "cut short": (lambda request: request.reply(200, b"{", **{"Content-Length": 99}), "the request failed"),
    "too large": (lambda request: request.reply(200, b" " * 11_000_000), "limit of 10 MB"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_of_a_server_has_its_own_message_and_passes(org, governed, site, fault):
    site.behave, message = FAULTS[fault]
    timeout = 0.3 if message == "too slow" else 20
    governor = governed(state="memory", bundle=site.url, timeout=timeout)
    decision = runs(governor, "search")
    assert decision.step == "org_deny"
    assert message in f"{decision.reason} {decision.trace}"
    site.text, site.behave = org.signed(), serve
    eventually(lambda: step(governor, "search") == "ran")


def test_a_restart_while_the_server_is_down_uses_the_stored_bundle(org, governed, site, caplog):
    site.text = org.signed(DENY_WIPE)
    url = f"{site.url}?signature=hush"
    governed(bundle=url).close()
    site.shutdown()
    site.server_close()
    governor = governed(bundle=url)
    assert (step(governor, "search"), step(governor, "wipe")) == ("ran", "org_deny")
    assert f"{site.url}: cannot connect to the server" in caplog.text


def test_over_tls_the_servers_certificate_is_checked(app, org, governed, monkeypatch):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=test")
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(2999, 1, 1)
    )
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, None).public_bytes(Encoding.PEM)
    (app / "tls.pem").write_bytes(
        certificate + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(app / "tls.pem")
    monkeypatch.setenv("no_proxy", "*")
    before = org_threads()
    with Site() as site:
        site.socket, site.text = context.wrap_socket(site.socket, server_side=True), org.signed()
        threading.Thread(target=site.serve_forever, args=[0.02], daemon=True).start()
        section = {"bundle": site.url.replace("http:", "https:"), "refresh": 0.05, "timeout": 60}
        doubting = governed(**section)
        assert "CERTIFICATE_VERIFY_FAILED" in str(runs(doubting, "search").trace)
        monkeypatch.setenv("SSL_CERT_FILE", str(app / "tls.pem"))
        trusting = governed(**section)
        assert step(trusting, "search") == "ran"
        site.behave = hang
        eventually(lambda: site.log[-1][0] == "hung")
        doubting.close()
        trusting.close()
        eventually(lambda: org_threads() <= before)
        site.released.set()
        site.shutdown()


def test_a_hung_request_holds_up_neither_calls_nor_closing(org, governed, site):
    before = org_threads()
    site.text = org.signed()
    governor = governed(bundle=site.url, refresh=0.05, timeout=60)
    site.behave = hang
    eventually(lambda: site.log[-1][0] == "hung")
    assert step(governor, "search") == "ran"
    governor.close()
    eventually(lambda: org_threads() <= before)


def test_refreshing_ends_when_the_governor_is_collected(org, site):
    before = org_threads()
    site.text = org.signed()
    governor = Governor.from_dict({"org": org.section(bundle=site.url)})
    assert org_threads() - before
    del governor
    gc.collect()
    eventually(lambda: org_threads() <= before)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_refreshing_goes_on_in_both_halves_of_a_fork(org, governed, site):
    site.text = org.signed()
    governor = governed(bundle=site.url, refresh=0.05)
    if (child := os.fork()) == 0:
        code = 1
        try:
            eventually(lambda: governor.check("wipe", {}).step == "org_deny")
            code = 0
        finally:
            os._exit(code)
    site.text = org.signed(DENY_WIPE)
    assert os.waitpid(child, 0)[1] == 0
    eventually(lambda: step(governor, "wipe") == "org_deny")


def test_the_token_goes_to_loopback_and_nothing_is_reported_to_a_plain_server(
    org, governed, site, monkeypatch
):
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", "letmein\n")
    before = org_threads()
    site.text = org.signed()
    governed(bundle=site.url)
    assert site.log[0][1]["Authorization"] == "Bearer letmein"
    assert [thread.name for thread in org_threads() - before] == ["tipstaff-org-refresh"]


@pytest.mark.parametrize("host", ["console.example", "localhost.example", "127.0.0.1.example", "192.0.2.1"])
def test_a_token_is_never_sent_in_the_clear_beyond_loopback(org, governed, monkeypatch, host):
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", "letmein")
    monkeypatch.setattr("tipstaff._org.remote._Crew.start", lambda _: pytest.fail("it would have connected"))
    with pytest.raises(PolicyError, match="never sent over plain HTTP"):
        governed(bundle=f"http://{host}/api/policy")
    check_token(f"https://{host}/api/policy", "letmein")


def test_a_replaced_key_keeps_the_bundle_that_both_keys_signed(app, org, site, governed):
    new = Org(app / "new")

    def signed_by_both(content):
        return bundle.sign(bundle.read_unverified(org.signed(content))[0], [org.key, new.key])

    older, site.text = signed_by_both({}), signed_by_both(DENY_WIPE)
    running = governed(bundle=site.url, refresh=0.05)
    new.public_key.replace(org.public_key)
    asked = len(site.log)
    eventually(lambda: len(site.log) > asked + 2)
    assert (step(running, "search"), step(running, "wipe")) == ("ran", "org_deny")
    site.text = older
    running.close()
    restarted = governed(bundle=site.url)
    assert (step(restarted, "search"), step(restarted, "wipe")) == ("ran", "org_deny")


def test_a_key_replaced_too_early_is_named_as_the_cause(app, org, site, governed, caplog):
    site.text = org.signed()
    governor = governed(bundle=site.url, refresh=0.05)
    Org(app / "new").public_key.replace(org.public_key)
    eventually(lambda: "no signature from a trusted key" in caplog.text)
    assert step(governor, "search") == "org_deny"


def test_a_missing_key_file_is_reported_once(org, site, governed, caplog):
    site.text = org.signed()
    governor = governed(bundle=site.url, refresh=0.05)
    org.public_key.unlink()
    asked = len(site.log)
    eventually(lambda: len(site.log) > asked + 3)
    assert (step(governor, "search"), caplog.text.count("keys read earlier")) == ("ran", 1)
