import ipaddress
import logging
import os
import ssl
import time
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from standardwebhooks import WebhookVerificationError

from tests.support.org import eventually
from tests.support.receiver import DROP, HANG, SECRET, event, webhook
from tipstaff._notify import outbox, post

OTHER_SECRET = "whsec" + "_" + b64encode(b"another one, of 25 bytes.").decode()


def test_an_event_arrives_signed(worker, receive):
    receiver, sent = receive(), event(args={"note": "naïve \ud800 ✓"})
    worker(webhook(receiver)).announce(sent)
    (got,) = receiver.wait(1)
    body = got.verified()
    assert datetime.fromisoformat(body.pop("timestamp")).tzinfo == UTC
    assert body == sent
    assert got.headers["Content-Type"] == "application/json"
    with pytest.raises(WebhookVerificationError):
        got.verified(OTHER_SECRET)


def test_two_secrets_both_sign_during_a_rotation(worker, receive, monkeypatch):
    monkeypatch.setenv("APPROVALS_SECRET", f"{SECRET} {OTHER_SECRET.rstrip('=')}\n")
    worker(webhook(receiver := receive())).announce(event())
    (got,) = receiver.wait(1)
    assert got.verified(SECRET) == got.verified(OTHER_SECRET) == got.json


def test_an_edit_is_masked_and_nan_is_json(worker, receive):
    sender = worker(
        webhook(receiver := receive()), policy={"classification": {"patterns": {"badge": r"B-\d{6}"}}}
    )
    sender.announce(event(args={"note": "for B-123456", "amount": float("nan")}))
    args = receiver.wait(1)[0].verified()["data"]["args"]
    assert "123456" not in args["note"] and args["note"].startswith("for ")
    assert args["amount"] == "NaN"


@pytest.mark.parametrize(
    ("args", "kept"),
    [({"text": "word " * 20_000, "to": "bo"}, {"text", "to"}), ({"rows": list(range(20_000))}, set())],
)
def test_a_large_event_is_cut_and_says_so(worker, receive, args, kept):
    worker(webhook(receiver := receive())).announce(event(args=args))
    (got,) = receiver.wait(1)
    data = got.verified()["data"]
    assert len(got.body) <= 20_000
    assert (data["cut"], data["id"], set(data["args"])) == (True, "r1", kept)


@pytest.mark.parametrize("failure", [500, 404, 401, DROP, HANG])
def test_a_failure_is_logged_and_tried_again(worker, receive, quick_retries, monkeypatch, caplog, failure):
    if failure == HANG:
        monkeypatch.setattr(post, "TIMEOUT_SECONDS", 0.5)
    sender = worker(webhook(receiver := receive(failure)))
    sender.announce(event())
    sender.settle()
    first, second = receiver.posts[:2]
    assert first.verified() == second.verified()
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert "approval.requested of request r1 for the webhook at 127.0.0.1" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_back_every_event_and_the_timestamp_is_fresh(
    worker, receive, quick_retries, as_date
):
    receiver = receive(
        (429, {"Retry-After": formatdate(time.time() + 4, usegmt=True) if as_date else "2"}, "")
    )
    started = time.monotonic()
    worker(webhook(receiver)).announce(event(), event(id="r2"))
    first, second, _ = receiver.wait(3)
    assert second.at - started >= 2
    assert int(second.headers["webhook-timestamp"]) > int(first.headers["webhook-timestamp"])
    assert [id for _, id, _ in receiver.events()] == ["r1", "r1", "r2"]


def test_retries_end(worker, receive, quick_retries, monkeypatch, caplog):
    monkeypatch.setattr(outbox, "GIVE_UP_SECONDS", 0.3)
    sender = worker(webhook(receive(usual=500)))
    sender.announce(event())
    sender.settle()
    assert caplog.messages[-1].endswith("failed, and is not tried again: HTTP 500")


def test_a_receiver_that_is_gone_gets_nothing_more(worker, receive, quick_retries, caplog):
    sender = worker(webhook(receiver := receive(410)))
    for id in ("r1", "r2"):
        sender.announce(event(id=id))
        sender.settle()
    assert len(receiver.posts) == 1
    assert "HTTP 410" in caplog.text


def test_a_redirect_is_not_followed(worker, receive, quick_retries, caplog):
    elsewhere = receive()
    sender = worker(webhook(receive((307, {"Location": elsewhere.url}, ""))))
    sender.announce(event())
    sender.settle()
    assert elsewhere.posts == []
    assert "redirects are not followed" in caplog.text


@pytest.fixture
def tls(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "receiver")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (path := tmp_path / "receiver.pem").write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context, str(path)


@pytest.fixture
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def test_https_needs_a_trusted_certificate(worker, receive, tls, no_proxies, monkeypatch, caplog):
    worker(webhook(receiver := receive(tls=tls[0]))).announce(event())
    eventually(lambda: "its certificate is not trusted" in caplog.text)
    assert receiver.posts == []
    monkeypatch.setenv("SSL_CERT_FILE", tls[1])
    assert receiver.wait(1)[0].verified()["data"]["id"] == "r1"


def test_only_https_goes_through_a_proxy(worker, receive, tls, no_proxies, monkeypatch):
    proxy, plain, secure = receive(usual=403), receive(), receive(tls=tls[0])
    monkeypatch.setenv("ALL_PROXY", proxy.origin)
    worker(webhook(plain), webhook(secure)).announce(event())
    plain.wait(1)
    assert {got.path for got in proxy.wait(1)} == {secure.origin.removeprefix("https://")}


def test_no_secret_reaches_a_log_or_the_store(worker, receive, quick_retries, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    hook, slack, own = receive(), receive(), receive()
    for receiver in (hook, slack):
        echo = {"Location": receiver.url}
        receiver.replies += [
            (500, echo, receiver.url),
            (200, {f"bad {receiver.token}": "x"}, ""),
            (404, echo, receiver.token),
        ]
    monkeypatch.setenv("SLACK", slack.url)
    url = hook.url.replace("//", "//ops:" + "pass" + "word9@") + "?key=query9"
    sender = worker({"webhook": url, "secret_env": "APPROVALS_SECRET"}, {"slack_env": "SLACK"})
    sender.announce(event())
    sender.settle()
    httpx.get(own.url, trust_env=False)
    assert (len(hook.posts), len(slack.posts)) == (4, 3)
    written = caplog.text + repr(list(sender.engine.store.entries("notified")))
    assert [
        text for text in (hook.token, slack.token, "word9", "query9", SECRET[6:]) if text in written
    ] == []
    assert own.url in caplog.text and "HTTP 404" in caplog.text
