import asyncio
import re
import time

import pytest

from tests.support.console import ADMIN, DEVICE
from tests.support.org import runs
from tipstaff._audit.record import event, new_id
from tipstaff._console import entrance
from tipstaff._console.access import Access

HOSTILE = '"><img src=x onerror=alert(1)>\u202e\x1b[2J'
PAGES = ("/agents", "/rules", "/approvals", "/activity", "/tokens")


def operations(console):
    for path, methods in console.client().get("/openapi.json").json()["paths"].items():
        for method in methods:
            yield method.upper(), re.sub("{.*}", "0" * 12, path)


def test_each_role_reaches_only_its_own_routes(console):
    def reached(client):
        found = list(operations(console))
        return {
            f"{method} {path}"
            for method, path in found
            if client.request(method, path).status_code not in (401, 403)
        }

    assert reached(console.client()) == set()
    assert reached(console.signed_in()[0]) == set()
    assert reached(console.device) == {"GET /api/policy", "POST /api/policy", "POST /api/report"}
    assert reached(console.client(console.token("r", "reviewer"))) == {
        "GET /api/activity",
        "GET /api/admin/tool-policy",
        "GET /api/agents",
        "GET /api/approvals",
        f"GET /api/approvals/{'0' * 12}",
        "GET /api/tools",
        f"POST /api/approvals/{'0' * 12}",
    }
    assert len(reached(console.admin)) == len(list(operations(console)))


def test_pages_need_a_person(console):
    assert {console.client().get(page).headers["location"] for page in PAGES} == {
        f"/sign-in?next=%2F{page[1:]}" for page in PAGES
    }
    assert {console.device.get(page).status_code for page in PAGES} == {403}
    assert console.client().post("/sign-in", data={"token": DEVICE}).status_code == 403
    reviewer, key = console.signed_in(console.token("r", "reviewer"))
    fields = {"form_key": key, "agent": "bot", "paused": "true", "name": "r", "role": "admin"}
    forms = (
        "/pause",
        "/forget",
        "/recovery",
        "/rules",
        *(f"/rules/{form}" for form in ("draft", "switch", "undo", "0" * 16 + "/edit")),
        f"/rules/{'0' * 16}/remove",
        "/tokens",
        "/tokens/groups",
        "/tokens/revoke",
    )
    assert {reviewer.post(form, data=fields).status_code for form in forms} == {403}


def test_tokens_are_stored_hashed_and_revoking_one_ends_its_sessions(console):
    token = console.token("r", "reviewer")
    api, (browser, _) = console.client(token), console.signed_in(token)
    stored = b"".join(path.read_bytes() for path in console.folder.glob("console.db*"))
    assert not [
        secret for secret in (token, ADMIN, DEVICE, *browser.cookies.values()) if secret.encode() in stored
    ]
    assert console.admin.post("/api/admin/tokens", json={"name": "R", "role": "admin"}).status_code == 409
    assert (api.get("/api/agents").status_code, browser.get("/agents").status_code) == (200, 200)
    console.admin.delete("/api/admin/tokens/r")
    assert (api.get("/api/agents").status_code, browser.get("/agents").status_code) == (401, 303)


def test_signing_out_ends_the_session_on_the_server(console):
    browser, key = console.signed_in()
    cookies = dict(browser.cookies)
    browser.post("/sign-out", data={"form_key": key})
    browser.cookies.update(cookies)
    assert browser.get("/agents").status_code == 303


def test_wrong_tokens_are_slowed_and_right_ones_are_not(console, monkeypatch):
    delays = []

    class Recorder:
        @staticmethod
        async def sleep(seconds):
            delays.append(seconds)
            await asyncio.sleep(0)

    monkeypatch.setattr(entrance, "asyncio", Recorder)
    guesser = console.client("wrong")
    assert {guesser.get("/api/policy").status_code for _ in range(11)} == {401}
    assert console.client().post("/sign-in", data={"token": "wrong"}).status_code == 401
    assert console.device.get("/api/policy").status_code == 200
    assert delays == pytest.approx([0, 0, 0, 0, 0, 0.2, 0.4, 0.6, 0.8, 1, 1, 1])


def test_an_agent_with_a_wrong_token_is_told_so(console, join, monkeypatch):
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", "wrong")
    assert "(HTTP 401); check TIPSTAFF_DEVICE_TOKEN" in str(runs(join(console), "search").trace)


def test_a_form_needs_its_sessions_key_and_this_origin(console):
    (browser, key), (_, another_key) = console.signed_in(), console.signed_in()

    def pause(form_key, **headers):
        fields = {"agent": "bot", "paused": "true", "form_key": form_key}
        return browser.post("/pause", data=fields, headers=headers).status_code

    refused = [pause(""), pause("é"), pause(another_key), pause(key, Origin="null")]
    assert [*refused, pause(key, Origin="http://127.0.0.1:1")] == [403] * 5
    assert console.get("/api/admin/tool-policy")["paused"] == []
    assert pause(key, Origin=console.url) == 200
    assert console.get("/api/admin/tool-policy")["paused"] == ["bot"]


def test_only_known_host_names_are_answered(serve):
    console = serve(hosts=["Console.example"])
    hosts = ("localhost:1", "[::1]:8400", "console.example", "rebound.example", "localhost.example", "[")
    assert [console.admin.get("/agents", headers={"Host": host}).status_code for host in hosts] == [
        200
    ] * 3 + [400] * 3


def test_behind_tls_the_cookie_is_secure(console):
    response = console.client().post(
        "/sign-in", data={"token": ADMIN}, headers={"X-Forwarded-Proto": "https"}
    )
    assert {"Secure", "HttpOnly", "SameSite=lax"} <= set(response.headers["set-cookie"].split("; "))


@pytest.mark.parametrize("path", ["/api/admin/tool-policy", "/sign-in"])
def test_a_large_body_is_refused_whether_or_not_it_states_its_length(console, path):
    kind = "application/json" if "api" in path else "application/x-www-form-urlencoded"
    for body in (b"x" * 70_000, iter([b"x" * 35_000] * 2)):
        assert console.admin.post(path, content=body, headers={"Content-Type": kind}).status_code == 413


@pytest.mark.parametrize("odd", [HOSTILE + "\ud800\0", 7, None, [[HOSTILE]], {HOSTILE: [HOSTILE]}], ids=ascii)
def test_whatever_a_device_sends_stays_text_on_every_page(console, odd):
    call = {"kind": "call", "id": new_id(), "time": time.time(), "verdict": "deny"}
    call |= dict.fromkeys(("agent", "session", "tool"), HOSTILE + "\ud800\0")
    call |= dict.fromkeys(("args", "context", "trace", "step", "source", "reason", "approval", "mode"), odd)
    call |= dict.fromkeys(("approver", "requests"), odd)
    call["answers"] = [odd, dict.fromkeys(("by", "approved", "groups"), odd)]
    change = {**event(HOSTILE, HOSTILE), "detail": odd}
    verdict = {
        "verdict": "deny",
        "limits": [HOSTILE],
        **dict.fromkeys(("tool", "step", "source", "rule"), HOSTILE),
    }
    question = {"args": {HOSTILE: odd}, "context": {HOSTILE: odd}, "reasons": [HOSTILE]}
    question |= dict.fromkeys(("tool", "agent", "session", "digest"), HOSTILE + "\ud800")
    receipt = console.report(
        device=HOSTILE,
        problem=HOSTILE,
        serial=console.rule("a", "deny", "session", HOSTILE, reason=HOSTILE)["serial"],
        agents={HOSTILE: [verdict]},
        records=[call, change],
        requests={"0" * 12: question},
        waiting={"0" * 12: 60},
    )
    assert receipt.json().items() >= {"refused": 0, "missing": [], "answers": {}}.items()
    queries = [
        ("/agent", {"name": HOSTILE}),
        ("/record", {"id": call["id"]}),
        ("/record", {"id": change["id"]}),
        (f"/approvals/{'0' * 12}", {}),
    ]
    for path, query in [*((page, {}) for page in PAGES[:4]), *queries, ("/activity", {"text": HOSTILE})]:
        page = console.admin.get(path, params=query).raise_for_status()
        assert "&lt;img src=x" in page.text
        assert not re.search("<img src=x|[\u202e\x1b\0]", page.text)
        assert page.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
    assert console.get("/api/approvals")[0]["args"] == {HOSTILE: odd}
    assert console.records("call")[0]["args"] == odd


def test_revoking_a_token_that_is_also_in_the_environment_says_that_it_still_works(serve):
    first = serve()
    token = first.token("laptops", "device")
    refused = serve(device=token).admin.delete("/api/admin/tokens/laptops")
    assert (refused.status_code, "TIPSTAFF_DEVICE_TOKEN" in refused.json()["detail"]) == (409, True)
    assert first.client(token).get("/api/policy").status_code == 401


def test_a_local_consoles_token_opens_no_org_console_on_the_same_database(serve):
    local, org = serve(org=None), serve()
    token = local.token("ann", "admin")
    assert [each.client(token).get("/api/admin/tokens").status_code for each in (local, org)] == [200, 401]


def test_a_stored_token_with_the_name_of_the_environments_is_not_called_yours(console):
    Access(console.store, {}, for_org=True).issue("admin", "admin", "console")
    assert console.admin.get("/tokens").text.count("(you)") == 1
