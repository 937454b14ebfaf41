from playwright.sync_api import expect

from tests.support.org import eventually, step


def test_an_admin_flips_a_tool_and_sees_what_still_blocks_another(page, console, join):
    governor = join(console, {"global_deny_tools": ["post"], "rules": [{"deny": "wipe", "immune": True}]})
    assert [step(governor, tool, agent="bot") for tool in ("post", "wipe")] == ["deny", "deny"]
    page.get_by_role("link", name="bot").click()
    post, wipe = (
        page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=tool))
        for tool in ("post", "wipe")
    )
    for row in (post, wipe):
        row.get_by_role("button", name="Allowed").click()
        expect(row.get_by_role("button", pressed=True)).to_have_text("Allowed")
    expect(post.locator(".effect")).to_contain_text("Allowed Org allow")
    expect(wipe.locator(".effect")).to_contain_text("Denied Local deny The org's allow does not lift this.")
    assert [step(governor, tool, agent="bot") for tool in ("post", "wipe")] == ["ran", "deny"]
    post.get_by_role("button", name="Not set").click()
    eventually(lambda: step(governor, "post", agent="bot") == "deny")
    governor.close()
    post.get_by_role("button", name="Allowed").click()
    expect(post.locator(".effect")).to_contain_text("Not confirmed")
