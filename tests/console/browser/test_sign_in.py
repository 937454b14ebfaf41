"""A link leads to its page after signing in, and never off the site."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import sign_in, watched_page
from tests.support.console import ADMIN

SHARED = "/activity?agent=bot&text=a%26b+%D7%90"


def test_a_shared_link_outlasts_a_wrong_token(browser, console):
    with browser.new_page(base_url=console.url) as page:
        page.goto(SHARED)
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("wrong or has been revoked")
        sign_in(page, ADMIN)
        expect(page).to_have_url(SHARED)


@pytest.mark.slow
def test_an_earlier_releases_link_leads_to_its_request(browser, console):
    with watched_page(browser, console, ADMIN, f"/sign-in?approval={'a' * 12}") as page:
        expect(page).to_have_url(f"/approvals/{'a' * 12}")


@pytest.mark.slow
@pytest.mark.parametrize("path", ["/agents?find=bot", "/approvals"])
def test_a_live_page_is_returned_to_when_its_session_has_ended(page, path):
    page.goto(path)
    page.context.clear_cookies()
    sign_in(page, ADMIN)
    expect(page).to_have_url(path)


@pytest.mark.slow
def test_without_the_script_a_form_sent_while_signed_out_says_that_it_failed(browser, console):
    with watched_page(browser, console, ADMIN, "/tokens?find=a", java_script_enabled=False) as page:
        page.context.clear_cookies()
        page.get_by_label("Name", exact=True).fill("ann")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("your last action failed")
        sign_in(page, ADMIN)
        expect(page).to_have_url("/tokens?find=a")


def test_signing_in_never_leads_off_the_site(console):
    hosts = ("//", "/\\", "https://", "/\t/", "/./\\", "/a/..//", "javascript:", " //", "/a\r\nLocation: //")
    for start in hosts:
        signed_in = console.client().post("/sign-in", data={"token": ADMIN, "next": f"{start}other.example"})
        assert signed_in.headers["location"] == "/"
