"""A real Chromium, for the console's pages."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.needs import missing

# The first draws no window around a page, which halves the work of opening one.
PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
NO_GPU = ["--disable-gpu", "--disable-software-rasterizer"]

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, PROGRAMS)), None)):
        missing("install Chromium (Debian: apt-get install chromium-headless-shell)")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=NO_GPU)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, console, token, path="/", **options):
    """Signed in on the way to `path`. A script error, a blocked asset or an outside request fails the test."""
    page, faults = browser.new_page(base_url=console.url, **options), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "console", lambda message: "Content Security Policy" in message.text and faults.append(message.text)
    )
    page.on("request", lambda request: request.url.startswith(console.url) or faults.append(request.url))
    try:
        page.goto(path)
        sign_in(page, token)
        yield page
    finally:
        page.close()
    assert faults == []


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "/sign-in" not in url)


def follow(link):
    """Waits for the next page's scripts too. Until they have run, its forms work as they do with no script."""
    link.click()
    link.page.wait_for_load_state()


def move_on(page):
    """As a person does between two actions. Without it, a second press in one place is half a double click."""
    page.mouse.move(0, 0)
    page.keyboard.press("Shift")


def agree(page):
    """Says yes to the question that is open, or about to be."""
    move_on(page)
    page.get_by_role("dialog").get_by_role("button").click()
    move_on(page)
