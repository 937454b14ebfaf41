import pytest
from playwright.sync_api import expect

from tests.support.browser import browser, watched_page  # noqa: F401
from tests.support.console import ADMIN


@pytest.fixture
def page(browser, console):  # noqa: F811
    """Signed in as an admin."""
    with watched_page(browser, console, ADMIN) as page:
        expect(page.get_by_role("heading", name="No agent has reported yet")).to_be_visible()
        yield page
