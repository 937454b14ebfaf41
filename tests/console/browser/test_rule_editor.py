import pytest
from playwright.sync_api import expect

from tests.support.browser import agree, follow, move_on
from tests.support.langchain_agents import GO, agent, recorder
from tests.support.org import eventually, step
from tipstaff_langchain import govern


def press(page, name):
    move_on(page)
    page.get_by_role("button", name=name, exact=True).click()


def fill_condition(page, number, argument, test, value):
    fields = page.get_by_role("group", name=f"Condition {number}")
    fields.get_by_label("the argument").fill(argument)
    fields.get_by_role("combobox", name="Test").select_option(label=test)
    fields.get_by_label("Value").fill(value)


def rules(console):
    return console.get("/api/admin/tool-policy")["rules"]


def test_a_condition_is_built_on_real_arguments_tried_saved_and_edited(page, console, join):
    governor, ran = join(console), []
    tools = govern([recorder("refund", ran)], governor, agent="bot")

    def refunded():
        held = console.get("/api/admin/tool-policy")["serial"]
        eventually(lambda: console.get("/api/tools", agent="bot")[0]["serial"] == held)
        ran.clear()
        calls = [(50, "100"), (250, "100"), (250, "A-7")]
        agent(tools, *([("refund", {"amount": n, "what": what})] for n, what in calls)).invoke(GO)
        return len(ran)

    follow(page.get_by_role("link", name="bot"))
    follow(page.get_by_role("link", name="Add a condition for refund"))
    expect(page.locator("#hints")).to_contain_text("Reported arguments: what (text), amount (number).")
    fill_condition(page, 1, "amount", "is more than", "100")
    press(page, "Add a condition")
    fill_condition(page, 2, "what", "is", '"100"')
    press(page, "Try a call")
    for amount, outcome in ((50, "does not match"), (250, "matches")):
        page.get_by_label("Its arguments").fill(f'{{"amount": {amount}, "what": "100"}}')
        press(page, "Try this call")
        expect(page.locator("#trial")).to_contain_text(f"This rule {outcome} the call")
    assert rules(console) == []
    press(page, "Add rule")
    words = 'when amount is more than 100 and what is "100"'
    expect(page.get_by_role("rowheader")).to_contain_text(words)
    assert (rules(console)[0]["when"], refunded()) == ({"amount": {"gt": 100}, "what": {"eq": "100"}}, 2)

    page.goto("/agent?name=bot")
    expect(page.locator(".effect")).to_contain_text(f"But deny: refund {words}")
    page.goto("/rules")
    press(page, "Edit the rule for refund")
    fill_condition(page, 2, "amount", "is at least", "50")
    press(page, "Remove condition 1")
    expect(page.get_by_label("Value")).to_have_count(1)
    expect(page.get_by_label("Value")).to_have_value("50")
    page.get_by_label("Value").press("Enter")
    expect(page.get_by_role("rowheader")).to_contain_text("when amount is at least 50")
    assert refunded() == 0


@pytest.mark.slow
def test_slips_are_pointed_out_before_they_are_saved(page, console, join):
    govern([recorder("refund", [])], join(console), agent="checkout-bot")
    expect(page.get_by_role("link", name="checkout-bot")).to_be_visible()
    page.goto("/rules")
    page.get_by_label("Tool").fill("refund(amount > 100)")
    press(page, "Add rule")
    expect(page.get_by_role("alert")).to_contain_text('name the tool alone and press "Add a condition"')
    page.get_by_label("Tool").fill("refund")
    page.get_by_role("combobox", name="Scope", exact=True).select_option("agent")
    page.get_by_label("Name in that scope").fill("chekout-bot")
    press(page, "Add a condition")
    fill_condition(page, 1, "amout", "is more than", "100")
    press(page, "Add rule")
    for hint in ("did you mean 'checkout-bot'?", "did you mean 'amount'? A call without it matches."):
        expect(page.get_by_role("dialog")).to_contain_text(hint)
    assert rules(console) == []
    agree(page)
    expect(page.get_by_role("row").last).to_contain_text("Never seen")


@pytest.mark.slow
def test_no_rule_is_lost_to_a_double_click_an_allow_or_a_stale_page(page, console, join):
    console.rule("wipe", "deny", reason="Never.")
    console.rule("refund", "deny", when={"amount": {"gt": 100}}, reason="Fraud.")
    before, governor = rules(console), join(console)
    page.goto("/rules")
    page.get_by_role("button", name="Remove the rule for refund").dblclick()
    agree(page)
    expect(page.get_by_role("rowheader")).to_have_text(["wipe"])
    eventually(lambda: step(governor, "refund", {"amount": 250}) == "ran")
    press(page, "Undo")
    eventually(lambda: step(governor, "refund", {"amount": 250}) == "org_deny")
    expect(page.get_by_role("rowheader")).to_have_count(2)
    assert rules(console) == before

    page.get_by_label("Tool").fill("WIPE")
    page.get_by_label("Action").select_option("allow")
    press(page, "Add rule")
    expect(page.get_by_role("dialog")).to_contain_text("Now: deny wipe for the whole org (reason: Never.)")
    page.keyboard.press("Escape")

    console.rule("wipe", "deny", reason="An incident.")
    press(page, "Remove the rule for wipe")
    expect(page.get_by_role("alert")).to_contain_text(
        "is now: deny wipe for the whole org (reason: An incident.)"
    )
    assert step(governor, "wipe") == "org_deny"


@pytest.mark.slow
def test_rules_are_found_by_any_word_and_the_filter_outlasts_an_edit(page, console):
    console.rule("refund", "ask", "session", "chat-4", reason="Fraud.")
    console.rule("refund", "deny")
    console.rule("wipe", "deny", reason="fraud")
    page.goto("/rules")
    page.get_by_label("Search").fill("FRAUD")
    expect(page.get_by_role("rowheader")).to_have_text(["wipe", "refund"])
    page.get_by_label("Holds for").select_option("session")
    expect(page.get_by_role("rowheader")).to_have_text(["refund"])
    press(page, "Edit the rule for refund")
    expect(page.get_by_role("heading", name="Edit a rule")).to_be_visible()
    page.get_by_label("Action").select_option("deny")
    press(page, "Save rule")
    expect(page.get_by_role("row").last).to_contain_text("Deny session chat-4 Fraud.", use_inner_text=True)
    expect(page.locator("#count")).to_have_text("1 rule found among 3")
    expect(page.get_by_label("Search")).to_have_value("FRAUD")
