import socket
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import pytest
import urllib3.util
import yarl
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.recording import Tools
from tipstaff import Governor, PolicyError
from tipstaff._reading.hosts import read_host

HOSTS = {
    "HTTPS://user:pw@EXAMPLE.com.:8443/a?b#c": "example.com",
    "https://example.com@other.example/": "other.example",
    "https://other.example#@example.com": "other.example",
    "https://example.com/a b\\@other.example": "example.com",
    "example.com:8080/?next=https://other.example": "example.com",
    "//example.com/a": "example.com",
    "git@example.com:team/app.git": "example.com",
    "https://BÜCHER.example/": "xn--bcher-kva.example",
    "https://\uff45xample\u3002com/": "example.com",
    "http://3221225985/": "192.0.2.1",
    "http://0xC0.0.513/": "192.0.2.1",
    "http://[::ffff:c000:201]:80/": "192.0.2.1",
    "http://[2001:DB8:0:0::1]/": "2001:db8::1",
    "2001:db8::1": "2001:db8::1",
}
IN_DOUBT = [
    "",
    "/a",
    "https://example.com\\@other.example/",
    "https://a@b@example.com/",
    "https://exam\tple.com/",
    "https://example.com\n.other.example/",
    " https://example.com/",
    "'https://example.com/'",
    "https://ex%61mple.com/",
    "https:example.com",
    "https:///example.com",
    "https://example.com:80:80/",
    "https://example.com:99999/",
    "https://example.com../",
    "https://faß.example/",
    "https://other.example\uff0f@example.com/",
    "http://0300.0.2.1/",
    "http://192.0.2.256/",
    "http://[fe80::1%25eth0]/",
    "https://{host}/a",
    "https://\ud800.example/",
    "file://example.com/etc/hosts",
    "javascript:go()@example.com",
    "https://" + "a" * 9000 + "@example.com/",
]


def test_a_host_has_one_spelling():
    assert {url: read_host(url) for url in HOSTS} == HOSTS


def test_where_clients_disagree_no_allow_holds_and_every_deny_does(app):
    allowing = Governor.from_dict({"rules": [{"allow": "WebFetch(domain:*)"}]})
    denying = Governor.from_dict({"tier": "autonomous", "rules": [{"deny": "WebFetch(domain:x.example)"}]})
    verdicts = {
        url: tuple(g.check("WebFetch", {"url": url}).verdict for g in (allowing, denying)) for url in IN_DOUBT
    }
    assert verdicts == dict.fromkeys(IN_DOUBT, ("ask", "deny"))


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("Example.com.", "example.com", "www.example.com"),
        ("*.example.com", "a.b.example.com", "example.com"),
        ("*.example.com", "a.example.com", "badexample.com"),
        ("bücher.example", "xn--bcher-kva.example", "bucher.example"),
        ("192.0.2.1", "0xc0000201", "192.0.2.10"),
        ("2001:db8::1", "[2001:db8:0::1]", "[2001:db8::2]"),
    ],
)
def test_a_pattern_names_a_host_or_its_subdomains(app, pattern, inside, outside):
    tools = Tools(Governor.from_dict({"rules": [{"allow": "get", "when": {"url": {"host": pattern}}}]}))
    for host in (inside, outside):
        tools.call("get", {"url": f"https://{host}/"})
    assert tools.ran == [("get", {"url": f"https://{inside}/"})]


@pytest.mark.parametrize(
    "pattern", ["https://example.com", "example.com:443", "ex*.com", "*.192.0.2.1", "a b"]
)
def test_a_pattern_that_is_no_host_is_an_error(app, pattern):
    with pytest.raises(PolicyError, match="host pattern"):
        Governor.from_dict({"rules": [{"deny": "get", "when": {"url": {"host": pattern}}}]})


def test_a_file_url_meets_the_safety_gates(app):
    tools = Tools(Governor.from_dict({"tier": "autonomous"}))
    assert tools.step("navigate_browser", {"url": f"FILE://{app}/%2Eenv"}) == "floor"


def canonical(host):
    host = host.lower().removesuffix(".").encode("idna").decode()
    with suppress(OSError):
        return socket.inet_ntoa(socket.inet_aton(host))
    return host


PIECES = [
    "a.example",
    "B.example",
    "é",
    "1",
    "0x7f",
    "0",
    ".",
    "@",
    ":",
    "80",
    "/",
    "\\",
    "?",
    "#",
    "%2e",
    ";",
]
CLIENTS = [
    lambda url: urlsplit(url).hostname,
    lambda url: urllib3.util.parse_url(url).host,
    lambda url: httpx.URL(url).raw_host.decode(),
    lambda url: yarl.URL(url).raw_host,
]


@pytest.mark.slow
@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6))
def test_a_host_that_is_not_in_doubt_is_the_one_that_real_clients_parse(pieces):
    url = "http://" + "".join(pieces)
    host = read_host(url)
    parsed = set()
    for client in CLIENTS:
        with suppress(ValueError, httpx.InvalidURL, AttributeError):
            parsed.add(canonical(client(url)))
    assert host is None or parsed == {host}
