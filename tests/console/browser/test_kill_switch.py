import pytest
import yaml
from playwright.sync_api import expect

from tests.support.browser import agree, follow, move_on
from tests.support.cli_run import tipstaff
from tests.support.console import DEVICE
from tests.support.org import eventually, step
from tipstaff import Governor


def row(page, name):
    return page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=name, exact=True))


def test_the_pause_switch_works_by_keyboard_and_keeps_the_focus(page, console, join):
    governor = join(console)
    step(governor, "search", agent="bot")
    switch = page.get_by_role("switch", name="Pause bot")
    page.get_by_role("link", name="bot").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(row(page, "bot")).to_contain_text("Paused By its own switch")
    assert step(governor, "search", agent="bot") == "paused"
    move_on(page)
    page.keyboard.press("Space")
    expect(page.get_by_role("dialog")).to_contain_text("Resume bot?")
    assert console.policy()[0] == ["bot"]
    agree(page)
    expect(row(page, "bot")).to_contain_text("Running")
    expect(switch).to_be_focused()
    assert step(governor, "search", agent="bot") == "ran"
    page.get_by_role("button", name="Undo").click()
    expect(switch).to_be_checked()


@pytest.mark.slow
def test_a_cut_off_device_is_in_sight_until_an_admin_forgets_it(page, console, join, monkeypatch):
    here = join(console, device="here")
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", console.token("theirs", "device"))
    gone = join(console, device="gone")
    for governor in (here, gone):
        step(governor, "search", agent="bot")
    eventually(lambda: len(console.agent()["devices"]) == 2)
    console.admin.delete("/api/admin/tokens/theirs")
    console.rule("unrelated", "deny")
    eventually(lambda: gone._engine.policy.org.keeper.fault)
    expect(row(page, "bot")).to_contain_text("A pause may not reach gone")
    page.get_by_role("switch", name="Pause bot").click()
    expect(page.locator("#told")).to_contain_text("It may not reach bot on gone.")
    expect(row(page, "bot")).to_contain_text(
        "Pause not confirmed By its own switch May still run tools on gone"
    )
    assert [step(each, "search", agent="bot") for each in (here, gone)] == ["paused", "ran"]
    follow(page.get_by_role("link", name="bot", exact=True))
    expect(row(page, "here")).to_contain_text("Pause confirmed")
    expect(row(page, "gone")).to_contain_text("Its token is revoked")
    page.get_by_role("button", name="Forget gone").click()
    expect(page.get_by_role("dialog")).to_contain_text("This stops nothing.")
    agree(page)
    expect(page.locator("#state")).to_have_text("Paused By its own switch")
    assert console.records("event")[-1]["detail"] == {"agent": "bot", "devices": ["gone"]}


@pytest.mark.slow
def test_pause_all_shows_on_each_row_and_resume_all_says_who_stays_paused(app, page, console, join):
    governor, names = join(console, state=(state := f"sqlite:///{app}/agent.db")), ("free", "local", "named")
    for name in names:
        step(governor, "search", agent=name)
    tipstaff("pause", "local", "--state", state)
    expect(row(page, "local")).to_contain_text("Paused By tipstaff pause on laptop-7")
    page.get_by_role("button", name="Pause all").click()
    agree(page)
    for name in names:
        expect(row(page, name)).to_contain_text("Paused By Pause all")
        expect(row(page, name).get_by_role("switch")).to_be_checked()
    row(page, "named").get_by_role("button", name="Keep paused afterwards").click()
    expect(row(page, "named")).to_contain_text("By its own switch")
    page.get_by_role("button", name="Resume all").click()
    expect(page.get_by_role("dialog")).to_contain_text("Still paused: named (by its own switch).")
    expect(page.get_by_role("dialog")).to_contain_text("where it was set: local (by tipstaff pause).")
    agree(page)
    expect(row(page, "free")).to_contain_text("Running")
    assert [step(governor, "search", agent=name) for name in names] == ["ran", "paused", "paused"]


@pytest.mark.slow
def test_one_of_sixty_agents_is_found_and_paused_and_the_filter_stays(page, console, join):
    governor = join(console)
    for number in range(60):
        step(governor, "search", agent=f"Bot-{number}")
    page.get_by_label("Find an agent").fill("bot-47")
    expect(page.get_by_role("rowheader")).to_have_text(["Bot-47"])
    page.get_by_role("switch").click()
    expect(page.locator("#tally")).to_have_text("Paused: 1 Running: 59")
    expect(page.get_by_role("rowheader")).to_have_text(["Bot-47"])
    page.get_by_label("Find an agent").fill("LAPTOP")
    expect(page.get_by_role("rowheader")).to_have_count(60)
    page.get_by_label("State").select_option("Paused")
    expect(page.get_by_role("rowheader")).to_have_text(["Bot-47"])


@pytest.mark.slow
def test_the_snippet_is_enough_for_an_ask_to_reach_the_console(app, page, console, monkeypatch):
    snippet = page.locator(".connect pre")
    policy = yaml.safe_load(snippet.inner_text())
    policy["approvals"]["timeout"] = 0
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", DEVICE)
    governor = Governor.from_dict(policy, root=console.folder, state=f"sqlite:///{app}/agent.db")
    step(governor, "refund", agent="bot")
    assert [request["tool"] for request in console.relayed()] == ["refund"]
    governor.close()
    expect(snippet).to_be_hidden()
    page.get_by_text("Connect an agent").click()
    expect(snippet).to_be_visible()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("choice", "steps"), [("Keep this", ["paused", "org_deny"]), ("Use the backup", ["ran"] * 2)]
)
def test_after_a_restore_the_later_policy_holds_until_an_admin_chooses(page, console, join, choice, steps):
    governor, restore = join(console), console.back_up()

    def outcomes():
        return [step(governor, "search", agent="bot"), step(governor, "wipe", agent="other")]

    console.post("/api/admin/pause", agent="bot")
    console.rule("wipe", "deny")
    restore()
    follow(page.get_by_role("link", name="Compare and choose"))
    expect(page.locator("#backup li")).to_contain_text(["Resumes bot.", "wipe"])
    eventually(lambda: outcomes() == ["paused", "org_deny"])
    page.get_by_role("button", name=choice).click()
    if "ran" in steps:
        expect(page.get_by_role("dialog")).to_contain_text("Resumes bot.")
        agree(page)
    expect(page.get_by_role("heading", name="There is nothing to choose")).to_be_visible()
    console.agent(current=True)
    assert outcomes() == steps
    assert console.admin.post("/recovery", data={"choice": "backup"}).status_code == 409


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "state", "outcome"),
    [("bot\u200cx\t1", "Paused", "paused"), ("b" * 400, "Pause not confirmed", "ran")],
    ids=["invisible", "too long"],
)
def test_an_odd_name_is_paused_or_else_never_shown_as_paused(page, console, join, name, state, outcome):
    governor = join(console)
    step(governor, "search", agent=name)
    page.get_by_role("switch").click()
    expect(page.get_by_role("switch")).to_be_checked()
    console.agent(name[:300], current=True, paused=True)
    page.reload()
    expect(page.locator("#tally")).to_have_text(f"{state}: 1")
    assert step(governor, "search", agent=name) == outcome


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "control"), [("bot", "[role=switch]"), ("*", "#pause-all")])
def test_a_resume_that_was_left_open_does_not_end_a_newer_pause(page, console, join, agent, control):
    step(governor := join(console), "search", agent="bot")
    console.post("/api/admin/pause", agent=agent)
    expect(row(page, "bot")).to_contain_text("Paused")
    page.locator(control).click()
    expect(page.get_by_role("dialog")).to_contain_text("Tools can run again at once.")
    for verb in ("resume", "pause"):
        console.post(f"/api/admin/{verb}", agent=agent)
    agree(page)
    expect(page.get_by_role("alert")).to_contain_text("someone has set a new one")
    console.agent(current=True)
    assert step(governor, "search", agent="bot") == "paused"


@pytest.mark.slow
def test_an_agent_whose_token_a_restore_lost_is_in_no_list_but_has_a_banner(page, console, join, monkeypatch):
    restore = console.back_up()
    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", console.token("newer", "device"))
    step(join(console), "search", agent="bot")
    expect(row(page, "bot")).to_be_visible()
    expect(page.locator("#strangers")).to_have_count(0)
    restore()
    console.rule("unrelated", "deny")
    expect(page.locator("#strangers")).to_contain_text("An agent at 127.0.0.1 is being refused")
