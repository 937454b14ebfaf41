from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.support.browser import follow
from tests.support.org import step

QUEUE = {
    "rules": [{"ask": "refund", "reason": "Money leaves."}],
    "approvals": {"via": ["queue"], "timeout": 60},
}
HOSTILE = "<img src=x onerror=alert(1)>"


def test_approvals_arrive_live_and_a_settled_one_keeps_its_place(page, console, join):
    governor = join(console, QUEUE)
    follow(page.get_by_role("link", name="Approvals"))
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    cards = page.get_by_role("article")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(step, governor, "refund", {"order": HOSTILE})
        expect(cards).to_contain_text(["Money leaves."])
        expect(cards.locator("pre")).to_have_text(HOSTILE)
        cards.get_by_label("Note").fill("Half typed")
        second = pool.submit(step, governor, "refund", {"order": "B-2"})
        expect(cards).to_have_count(2)
        expect(cards.first.get_by_label("Note")).to_have_value("Half typed")
        place = cards.last.bounding_box()
        console.post(f"/api/approvals/{console.get('/api/approvals')[0]['id']}", approved=False)
        expect(cards.first).to_contain_text("Rejected by admin.")
        assert cards.last.bounding_box() == place
        cards.last.get_by_role("button", name="Approve once").click()
        assert (first.result(), second.result()) == ("ask", "ran")
