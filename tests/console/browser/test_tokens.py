"""Making, changing and revoking tokens."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import agree, follow, move_on, watched_page
from tests.support.console import ADMIN
from tests.support.org import eventually, step
from tipstaff._console.access import Access


@pytest.fixture
def page(page):
    page.goto("/tokens")
    return page


def tokens(console):
    return {each["name"]: each["groups"] for each in console.get("/api/admin/tokens")}


def works(console, token):
    return console.client(token).get("/api/approvals").status_code == 200


def make(page, name):
    page.get_by_label("Name").fill(name)
    page.get_by_role("button", name="Make token").dblclick(delay=60)
    shown = page.get_by_role("region", name=f"The token for {name}")
    expect(shown).to_be_in_viewport()
    return shown.locator("pre")


def test_a_secret_outlasts_a_double_click_and_the_next_actions(page, console):
    secrets = [make(page, name) for name in ("ann", "bob")]
    page.get_by_role("button", name="Revoke bob").click()
    agree(page)
    expect(page.get_by_role("rowheader", name="bob")).to_have_count(0)
    expect(page.get_by_role("alert")).to_have_count(0)
    assert [works(console, secret.inner_text()) for secret in secrets] == [True, False]


@pytest.mark.slow
def test_a_secret_whose_answer_was_lost_is_given_on_the_retry(page, console):
    page.route("**/tokens", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_label("Name").fill("ann")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("its result is unknown")
    expect(page.get_by_role("rowheader", name="ann")).to_be_visible()
    assert works(console, make(page, "ann").inner_text())


def test_only_the_same_form_of_the_same_session_gets_a_secret_again(console):
    (client, key), (other, other_key) = console.signed_in(), console.signed_in()

    def send(client=client, **changed):
        fields = {"form_key": key, "name": "ann", "role": "reviewer", "nonce": "n", **changed}
        response = client.post("/tokens", data=fields)
        return response.text.partition('class="secret">')[2].partition("<")[0] or response.status_code

    secret = send()
    assert works(console, secret)
    assert send() == secret
    assert [send(nonce="m"), send(nonce=""), send(role="admin"), send(other, form_key=other_key)] == [409] * 4
    assert [each["event"] for each in console.records("event")].count("token_issued") == 1
    console.admin.delete("/api/admin/tokens/ann")
    assert send() != secret
    assert not works(console, secret)


@pytest.mark.slow
def test_a_token_that_was_made_again_is_not_revoked_from_an_old_page(page, console):
    console.token("ann", "reviewer")
    page.reload()
    page.get_by_role("button", name="Revoke ann").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    console.admin.delete("/api/admin/tokens/ann")
    newer = console.token("ann", "reviewer")
    agree(page)
    expect(page.get_by_role("alert")).to_contain_text("was revoked and made again")
    assert works(console, newer)


@pytest.mark.slow
def test_revoking_asks_again_if_the_token_has_become_the_last_admins(browser, console):
    root, other = console.token("root", "admin"), console.client(console.token("other", "admin"))
    console.console.access = Access(console.store, {}, for_org=True)
    with watched_page(browser, console, root, "/tokens") as page:
        page.get_by_role("button", name="Revoke root").click()
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("This is your own token")
        expect(dialog).not_to_contain_text("last admin")
        other.delete("/api/admin/tokens/other").raise_for_status()
        agree(page)
        expect(dialog).to_contain_text("This is the last admin token")
        assert works(console, root)
        agree(page)
        expect(page.locator("#told")).to_contain_text("Revoked the token root.")
        expect(page.get_by_role("link", name="Sign in again")).to_be_visible()
    assert not works(console, root)


@pytest.mark.slow
def test_revoking_a_device_token_names_the_agents_that_would_miss_a_pause(page, console, join, monkeypatch):
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", console.token("laptops", "device"))
    step(join(console), "search", agent="bot")
    eventually(lambda: console.get("/api/agents"))
    page.reload()
    page.get_by_role("button", name="Revoke laptops").click()
    expect(page.get_by_role("dialog")).to_contain_text("will hear of no later pause")
    expect(page.get_by_role("dialog")).to_contain_text("It is used by bot on laptop-7.")


@pytest.mark.slow
def test_a_change_of_groups_asks_where_it_adds_and_can_be_undone(page, console):
    page.get_by_label("Groups", exact=True).fill(" managers,finance, ")
    make(page, "ann+ops@acme.example")
    row = page.get_by_role("row").filter(has_text="ann+ops")
    row.get_by_text("Change").click()

    def save(groups):
        row.get_by_label("Groups of").fill(groups)
        page.keyboard.press("Enter")

    save("finance")
    expect(page.locator("#told")).to_contain_text("is now in finance, and was in managers, finance.")
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("dialog")).to_contain_text("Add ann+ops@acme.example to managers?")
    assert tokens(console)["ann+ops@acme.example"] == ["finance"]
    agree(page)
    expect(row.locator("summary")).to_have_text("managers, finance Change")
    console.admin.put("/api/admin/tokens/ann+ops@acme.example/groups", json={"groups": ["legal"]})
    save("")
    expect(page.get_by_role("alert")).to_contain_text("someone changed this meanwhile", ignore_case=True)
    expect(row.locator("summary")).to_have_text("legal Change")
    assert tokens(console)["ann+ops@acme.example"] == ["legal"]


@pytest.mark.slow
def test_without_the_script_revoking_still_asks_and_leads_back_to_the_filter(browser, console):
    console.token("ann", "reviewer")
    with watched_page(browser, console, ADMIN, "/tokens?find=ann", java_script_enabled=False) as page:
        page.get_by_role("button", name="Revoke ann").click()
        expect(page.get_by_role("link", name="Cancel")).to_be_focused()
        assert "ann" in tokens(console)
        move_on(page)
        page.get_by_role("button", name="Revoke").click()
        follow(page.get_by_role("link", name="Go back"))
        expect(page).to_have_url("/tokens?find=ann")
    assert "ann" not in tokens(console)
