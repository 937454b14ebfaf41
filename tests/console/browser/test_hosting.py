"""The console as it is hosted: behind the documented nginx, and two of them on one PostgreSQL."""

import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import agree, watched_page
from tests.support.console import ADMIN, DEVICE
from tests.support.nginx import NAME, proxy
from tests.support.org import eventually, runs, step

QUEUE = {"rules": [{"ask": "refund"}], "approvals": {"via": ["queue"], "timeout": 60}}


@pytest.fixture
def host(app, browser, monkeypatch):
    """Puts nginx in front of consoles, and has agents trust its certificate."""
    (folder := app / "nginx").mkdir()
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "tipstaff.crt"))
    monkeypatch.setenv("no_proxy", "*")
    with ExitStack() as stack:

        def start(*consoles, path="/agents"):
            site = SimpleNamespace(url=stack.enter_context(proxy(folder, *consoles)))
            trust = ssl.create_default_context(cafile=folder / "tipstaff.crt")
            site.client = stack.enter_context(httpx.Client(base_url=site.url, verify=trust, trust_env=False))
            site.page = stack.enter_context(
                watched_page(browser, site, ADMIN, path, ignore_https_errors=True)
            )
            site.bundle = f"{site.url}/api/policy"
            return site

        yield start


@pytest.fixture
def pair(serve, postgres_url):
    return serve(state=postgres_url), serve(state=postgres_url)


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as pool:
        yield pool


def approve(page, call):
    page.goto("/approvals")
    page.get_by_role("button", name="Approve once").click()
    assert call.result() is True
    expect(page.get_by_role("article")).to_contain_text("Approved by admin. The call ran.")


def pause(page, governor):
    page.goto("/agents")
    page.get_by_role("switch", name="Pause bot").click()
    eventually(lambda: step(governor, "search", agent="bot") == "paused")


def test_behind_nginx_a_person_approves_and_pauses_an_agent(host, console, join, pool):
    site = host(console)
    expect(site.page.locator("pre")).to_contain_text(f"bundle: {site.bundle}")
    assert [cookie["secure"] for cookie in site.page.context.cookies()] == [True]
    governor = join(console, QUEUE, bundle=site.bundle)
    approve(site.page, pool.submit(runs, governor, "refund", {"amount": 5}, agent="bot"))
    pause(site.page, governor)
    assert console.console.org.feed.woken == 1, "the agent was in a long poll"


@pytest.mark.slow
def test_nginx_passes_on_names_links_and_large_reports_and_a_stopped_console_is_said(host, serve):
    console = serve(hosts=[NAME])
    site = host(console, path="/tokens?find=a%20b")
    expect(site.page).to_have_url("/tokens?find=a%20b")
    admin, device = ({"Authorization": f"Bearer {token}"} for token in (ADMIN, DEVICE))
    assert f"https://{NAME}/api/policy" in site.client.get("/agents", headers={**admin, "Host": NAME}).text
    assert site.client.get("/agents", headers={**admin, "Host": "other.example"}).status_code == 400
    assert {site.client.get(f"/activity?text={'%D7%90' * n}").status_code for n in (335, 1000)} == {303}
    report = b'{"version": 1, "org": "acme", "device": "d"}'.ljust(15_000_000)
    site.client.post(
        "/api/report", content=report, headers={**device, "Content-Type": "application/json"}
    ).raise_for_status()
    console.stop()
    site.page.get_by_label("Name", exact=True).fill("ann")
    site.page.keyboard.press("Enter")
    expect(site.page.get_by_role("alert")).to_contain_text("its result is unknown. The answer was HTTP 502")


@pytest.mark.slow
def test_an_agent_that_does_not_trust_the_certificate_runs_nothing(host, console, join, monkeypatch):
    site = host(console)
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "CERTIFICATE_VERIFY_FAILED" in str(runs(join(console, bundle=site.bundle), "search").trace)


def test_two_consoles_share_sessions_and_tokens(pair):
    one, other = pair
    token = one.token("ann", "admin")
    client, key = other.signed_in(token)
    fields = {"form_key": key, "name": "bob", "role": "reviewer", "nonce": "n"}
    pages = [client.post(f"{console.url}/tokens", data=fields).text for console in pair]
    [secret] = {page.partition('class="secret">')[2].partition("<")[0] for page in pages}
    assert other.client(secret).get("/api/agents").status_code == 200
    one.admin.delete("/api/admin/tokens/ann").raise_for_status()
    assert [client.get(f"{console.url}/agents").status_code for console in pair] == [303, 303]
    assert other.client(token).get("/api/agents").status_code == 401


@pytest.mark.slow
def test_an_agent_of_one_console_is_answered_and_paused_on_the_other(pair, browser, join, pool):
    one, other = pair
    governor = join(one, QUEUE)
    with watched_page(browser, other, ADMIN) as page:
        approve(page, pool.submit(runs, governor, "refund", agent="bot"))
        pause(page, governor)
    eventually(lambda: [each["current"] for each in other.get("/api/agents")] == [True])


def test_a_change_on_one_console_shows_at_once_on_the_other(pair):
    one, other = pair
    for tool in (f"tool_{number}" for number in range(5)):
        one.rule(tool, "deny")
        assert tool in other.admin.get("/rules").text


@pytest.mark.slow
def test_of_two_answers_on_two_consoles_one_counts_and_the_loser_is_told(pair, join, pool):
    governor = join(pair[0], QUEUE)
    clients = {"ann": pair[0], "bob": pair[1]}
    clients = {name: console.client(console.token(name, "reviewer")) for name, console in clients.items()}
    for amount in range(3):
        call = pool.submit(runs, governor, "refund", {"amount": amount})
        path = f"/api/approvals/{eventually(lambda: pair[1].get('/api/approvals'))[0]['id']}"
        sent = [
            pool.submit(each.post, path, json={"approved": name == "ann"}) for name, each in clients.items()
        ]
        ann, bob = (each.result() for each in sent)
        assert sorted([ann.status_code, bob.status_code]) == [204, 409]
        assert (call.result() is True) == ann.is_success
        assert ("approved by ann" if ann.is_success else "rejected by bob") in ann.text + bob.text
    events = [each["event"] for each in pair[1].records("event")]
    assert events.count("approved") + events.count("rejected") == 3


@pytest.mark.slow
def test_when_one_of_two_consoles_stops_people_and_agents_carry_on(host, pair, join, pool):
    site = host(*pair)
    governor = join(pair[0], QUEUE, bundle=site.bundle)
    call = pool.submit(runs, governor, "refund", agent="bot")
    eventually(lambda: pair[1].get("/api/approvals"))
    pair[1].token("ann", "reviewer")
    site.page.goto("/tokens")
    site.page.get_by_role("button", name="Revoke ann").click()
    expect(site.page.get_by_role("dialog")).to_be_visible()
    pair[0].stop()
    agree(site.page)
    expect(site.page.locator("#told")).to_contain_text("Revoked the token ann.")
    approve(site.page, call)
    pause(site.page, governor)
    assert [each["ran"] for each in pair[1].records("call") if each["tool"] == "refund"] == [True]
