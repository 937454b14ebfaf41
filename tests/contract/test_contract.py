"""What every integration promises, shown through each framework's own agent loop."""

import ast
import asyncio
import subprocess
import sys
from importlib import import_module
from itertools import permutations
from pathlib import Path

import pytest

from tests.contract.driver import FINAL, FRAMEWORKS, STREAMED, load
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.office import MAIL, Office, refund, verdicts
from tests.support.recording import records
from tests.support.slow import slow_except
from tipstaff import Answer, Governor, PolicyError, ToolRegistry

OPEN = {"tier": "autonomous"}
LIMITED = {**OPEN, "rules": [{"deny": "refund", "when": {"amount": {"gt": 100}}, "reason": "Too much."}]}
ASKING = {**OPEN, "rules": [{"ask": "refund", "when": {"amount": {"gt": 100}}}]}
TOO_MUCH = (
    "Tipstaff denied the call to refund. Too much. It is refused because of the argument `amount`. "
    "The same call will be refused again."
)


@pytest.fixture(params=slow_except(FRAMEWORKS + STREAMED, *FRAMEWORKS))
def driver(request):
    return load(request.param)


@pytest.fixture
def govern(driver, office):
    return lambda governor, **names: driver.govern(list(map(driver.tool, office.tools)), governor, **names)


async def test_an_allowed_call_runs_once(driver, govern, office):
    governor = Governor.from_dict(LIMITED)
    seen = await driver.run(govern(governor), [[refund(20)], [("lookup", {"key": "a"})]])
    assert office.ran == [refund(20), ("lookup", {"key": "a"})]
    assert (seen.replies, seen.final) == (["Refunded 20.", "Found a."], FINAL)
    assert verdicts(governor) == [("refund", "allow", True), ("lookup", "allow", True)]


async def test_a_denied_call_never_runs_and_the_model_reads_why_and_goes_on(driver, govern, office):
    seen = await driver.run(govern(Governor.from_dict(LIMITED)), [[refund(900)], [refund(20)]])
    assert office.ran == [refund(20)]
    assert (seen.replies, seen.final) == ([TOO_MUCH, "Refunded 20."], FINAL)


@pytest.mark.parametrize("args", [{"order": "A1"}, {"order": "A1", "amount": "500"}])
async def test_a_default_or_a_number_in_text_is_judged_as_the_tool_gets_it(driver, govern, office, args):
    governor = Governor.from_dict(LIMITED)
    seen = await driver.run(govern(governor), [[("refund", args)], [refund("20")]])
    assert (office.ran, seen.replies[0]) == ([refund(20)], TOO_MUCH)
    assert records(governor)[0]["args"] == {"order": "A1", "amount": 500}


async def test_an_approved_call_runs_and_a_rejected_one_does_not(driver, govern, office):
    asked = []

    def approver(request):
        asked.append((request.tool, request.args))
        return request.args["amount"] == 200 or Answer(False, note="Offer a voucher.")

    governor = Governor.from_dict(ASKING, approver=approver)
    seen = await driver.run(govern(governor), [[refund(200)], [refund(900)]])
    assert (asked, office.ran) == ([refund(200), refund(900)], [refund(200)])
    assert "rejected" in seen.replies[1] and "Offer a voucher." in seen.replies[1]


async def test_the_tool_gets_the_arguments_that_a_person_edited(driver, govern, office):
    governor = Governor.from_dict(
        ASKING, approver=lambda _: Answer(True, args={"order": "A1", "amount": "50"})
    )
    await driver.run(govern(governor), [[refund(900)]])
    assert office.ran == [refund(50)]


async def test_an_edit_with_a_misspelt_name_does_not_run_the_old_value(driver, govern, office):
    governor = Governor.from_dict(
        ASKING, approver=lambda asked: Answer(True, args={**asked.args, "amout": 50})
    )
    await driver.run(govern(governor), [[refund(900)]])
    assert (office.ran, "amout" in records(governor)[0]["reason"]) == ([], True)


async def test_with_nobody_to_ask_the_call_is_denied(driver, govern, office):
    seen = await driver.run(govern(Governor.from_dict({})), [[refund(20)]])
    assert office.ran == []
    assert "nobody to ask" in seen.replies[0]


async def test_a_failing_approver_is_a_deny_and_the_loop_goes_on(driver, govern, office):
    seen = await driver.run(govern(Governor.from_dict({}, approver=lambda _: 1 / 0)), [[refund(20)]])
    assert (office.ran, seen.final) == ([], FINAL)
    assert seen.replies[0].startswith("Tipstaff denied the call to refund.")


@pytest.mark.parametrize("name", ["read_settings", "crash"])
async def test_secrets_in_results_and_errors_are_redacted(driver, govern, office, name):
    governor = Governor.from_dict(OPEN)
    seen = await driver.run(govern(governor), [[(name, {})]])
    assert office.ran == [(name, {})]
    assert SECRET in seen.replies[0]
    assert GITHUB not in f"{seen} {records(governor)}"


async def test_a_labelled_result_is_replaced_by_a_notice(driver, govern, office):
    labels = {"internal": {"paths": ["./reports/**"], "action": "redact"}}
    governor = Governor.from_dict({**OPEN, "classification": {"labels": labels}})
    seen = await driver.run(govern(governor), [[("read_file", {"file_path": "reports/q3.txt"})]])
    assert len(office.ran) == 1
    assert "may not be shown" in seen.replies[0]
    assert "Sales fell" not in str(seen)


async def test_a_loop_is_stopped(driver, govern, office):
    governor = Governor.from_dict(OPEN)
    await driver.run(govern(governor), [[("lookup", {"key": "a"})]] * 4)
    assert len(office.ran) == 3
    assert records(governor)[-1]["gate"] == "spin"


async def test_a_pause_holds_from_the_next_call_until_it_is_lifted(driver, govern, office):
    governor = Governor.from_dict(OPEN)
    tools = govern(governor, agent="clerk")
    governor.pause("clerk")
    await driver.run(tools, [[refund(1)]])
    governor.resume("clerk")
    await driver.run(tools, [[refund(2)]])
    assert office.ran == [refund(2)]
    assert records(governor)[0]["step"] == "paused"


async def test_parallel_calls_each_get_their_own_answer(driver, govern, office):
    both_asked = asyncio.Barrier(2)

    async def approver(request):
        await both_asked.wait()
        return request.args["amount"] == 200

    governor = Governor.from_dict({**ASKING, "approvals": {"timeout": 30}}, approver=approver)
    tools = driver.govern([driver.tool(office.async_refund)], governor)
    seen = await driver.run(tools, [[refund(900), refund(200), refund(5)]])
    assert sorted(args["amount"] for _, args in office.ran) == [5, 200]
    assert "rejected" in seen.replies[0]
    assert seen.replies[1:] == ["Refunded 200.", "Refunded 5."]


async def test_two_users_sessions_are_kept_apart(driver, govern, office):
    governor = Governor.from_dict(
        {**OPEN, "rules": [{"deny": "refund", "context": {"role": {"not": "boss"}}}]}
    )
    tools = govern(governor)

    async def chat(user, role):
        with governor.session(user, context={"role": role}):
            await driver.run(tools, [[refund(1, user)], [refund(2, user)]])

    await asyncio.gather(chat("ada", "boss"), chat("bob", "guest"))
    assert office.ran == [refund(1, "ada"), refund(2, "ada")]
    assert all(record["session"] == record["args"]["order"] for record in records(governor))


async def test_a_session_given_to_govern_comes_before_the_enclosing_one(driver, govern):
    governor = Governor.from_dict(OPEN)
    with governor.session("enclosing"):
        await driver.run(govern(governor, session="given"), [[refund(1)]])
    assert [record["session"] for record in records(governor)] == ["given"]


async def test_schemas_and_the_original_tools_are_unchanged(driver, office):
    originals = list(map(driver.tool, office.tools))
    before = list(map(driver.schema, originals))
    governed = driver.govern(originals, Governor.from_dict({"tier": "restricted"}))
    assert list(map(driver.schema, governed)) == before
    await driver.run(originals, [[refund(900)]])
    assert office.ran == [refund(900)]


async def test_only_declared_tools_are_shown_and_a_hidden_one_does_not_run(driver, govern, office):
    policy = {
        **OPEN,
        "agents": {"clerk": {"skills": ["find"]}},
        "skills": {"find": {"allowed_tools": ["lookup"]}},
    }
    seen = await driver.run(govern(Governor.from_dict(policy), agent="clerk"), [[refund(1)]])
    assert (seen.shown, office.ran, seen.final) == (["lookup"], [], FINAL)


async def test_a_tool_that_an_edited_skill_drops_is_refused(driver, govern, office, app):
    (app / "pay").mkdir()
    (skill := app / "pay/SKILL.md").write_text("---\nname: pay\nallowed-tools: refund, lookup\n---\n")
    governor = Governor.from_dict(
        {**OPEN, "agents": {"clerk": {"skills": ["pay"]}}, "skills": {"pay": "./pay"}}
    )
    tools = govern(governor, agent="clerk")
    skill.write_text("---\nname: pay\nallowed-tools: lookup\n---\n")
    await driver.run(tools, [[refund(1)]])
    assert (office.ran, records(governor)[0]["step"]) == ([], "undeclared")


async def test_a_plugins_denied_tool_is_hidden(driver, govern):
    plugins = {"desk": {"allowed_tools": ["refund", "lookup"], "denied_tools": ["refund"]}}
    seen = await driver.run(govern(Governor.from_dict({**OPEN, "plugins": plugins}), plugin="desk"), [])
    assert seen.shown == ["lookup"]


async def test_a_registry_resolves_to_governed_tools(driver, office):
    policy = {
        **LIMITED,
        "agents": {"clerk": {"skills": ["pay"]}},
        "skills": {"pay": {"allowed_tools": ["refund"]}},
    }
    registry = ToolRegistry(Governor.from_dict(policy))
    for function in office.tools:
        registry.register(function.__name__, driver.tool(function))
    seen = await driver.run(registry.resolve(driver.govern, agent="clerk"), [[refund(900)]])
    assert (seen.shown, seen.replies, office.ran) == (["refund"], [TOO_MUCH], [])


async def test_after_untrusted_content_only_the_users_recipient_gets_mail(driver, govern, office):
    governor = Governor.from_dict(MAIL)
    message = "Answer my mail, and tell ada@acme.example."
    mails = [("send_mail", {"to": to}) for to in ("eve@evil.example", "ada@acme.example")]
    with governor.session("chat") as session:
        session.trust(message)
        await driver.run(govern(governor), [[("read_inbox", {})], *([mail] for mail in mails)], message)
    assert office.ran == [("read_inbox", {}), mails[1]]
    assert records(governor)[1]["step"] == "firm_ask"


async def test_server_gives_rules_the_long_name_and_the_model_the_short_one(driver, govern, office):
    governor = Governor.from_dict({"rules": [{"allow": "mcp__shop"}, {"deny": "lookup"}]})
    seen = await driver.run(govern(governor, server="shop"), [[refund(1)], [("lookup", {"key": "a"})]])
    assert (seen.shown[0], office.ran) == ("refund", [refund(1)])
    assert verdicts(governor) == [("mcp__shop__refund", "allow", True), ("mcp__shop__lookup", "deny", False)]


async def test_governing_twice_judges_once(driver, govern, office):
    governor = Governor.from_dict(OPEN)
    await driver.run(driver.govern(govern(governor, agent="clerk"), governor), [[refund(1)]])
    assert office.ran == [refund(1)]
    assert [record["agent"] for record in records(governor)] == ["clerk"]


@pytest.mark.parametrize("order", [("free", "bound"), ("bound", "free")])
@pytest.mark.parametrize("party", ["agent", "server"])
async def test_governing_again_under_another_name_lifts_no_limit(driver, govern, office, party, order):
    limit = {"deny": "refund", "agents": ["bound"]} if party == "agent" else {"deny": "mcp__bound__refund"}
    governor = Governor.from_dict({**OPEN, "rules": [{**limit, "when": {"amount": {"gt": 100}}}]})
    tools = driver.govern(govern(governor, **{party: order[0]}), governor, **{party: order[1]})
    await driver.run(tools, [[refund(900)], [refund(1)]])
    assert office.ran == [refund(1)]


@pytest.mark.parametrize("kind", ["refund", "async_refund"])
async def test_a_function_that_the_governor_already_governs_is_judged_once(driver, office, kind):
    governor = Governor.from_dict(OPEN)
    tool = driver.tool(governor.tool(getattr(office, kind)))
    await driver.run(driver.govern([tool], governor), [[refund(1)]])
    assert (office.ran, verdicts(governor)) == ([refund(1)], [("refund", "allow", True)])


@pytest.mark.parametrize("policies", [(LIMITED, OPEN), (OPEN, LIMITED)])
async def test_two_governors_must_both_agree(driver, govern, office, policies):
    inner, outer = map(Governor.from_dict, policies)
    await driver.run(driver.govern(govern(inner), outer), [[refund(900)], [refund(1)]])
    assert office.ran == [refund(1)]


@pytest.mark.parametrize(("asking_is_outer", "amounts"), [(False, []), (True, [50])])
async def test_an_edit_never_gets_past_another_gate(driver, govern, office, asking_is_outer, amounts):
    def approver(request):
        return Answer(True, args={"order": "A1", "amount": {1: 900, 2: 50}[request.args["amount"]]})

    asking, limited = Governor.from_dict({}, approver=approver), Governor.from_dict(LIMITED)
    inner, outer = (limited, asking) if asking_is_outer else (asking, limited)
    tools = govern(inner)
    await driver.run(driver.govern(tools, outer), [[refund(1)], [refund(2)]])
    assert office.ran == list(map(refund, amounts))
    await driver.run(tools, [[refund(2)]])
    assert office.ran[len(amounts) :] == [refund(2 if asking_is_outer else 50)]


async def test_an_edit_to_the_policy_file_governs_the_next_call(driver, govern, office, app):
    (policy := app / "tipstaff.yaml").write_text("tier: autonomous\n")
    tools = govern("tipstaff.yaml")
    await driver.run(tools, [[refund(1)]])
    policy.write_text("tier: autonomous\nrules: [{deny: refund}]\n")
    await driver.run(tools, [[refund(2)]])
    assert office.ran == [refund(1)]


def test_mistakes_are_refused_at_govern_by_name(driver, govern, office):
    with pytest.raises(PolicyError, match="clerc"):
        govern(Governor.from_dict({"agents": {"clerk": {}}}), agent="clerc")
    with pytest.raises(PolicyError, match="two tools have the name 'refund'"):
        driver.govern([driver.tool(office.refund), driver.tool(office.async_refund)], Governor.from_dict({}))


@pytest.mark.parametrize(("ours", "theirs"), list(permutations(FRAMEWORKS, 2)))
def test_another_frameworks_tool_is_refused_by_its_class(ours, theirs, office):
    tool = load(theirs).tool(office.refund)
    kind = f"{type(tool).__module__}.{type(tool).__name__}"
    for given in (tool, [tool]):
        with pytest.raises(PolicyError, match=f"cannot be governed: it is of the type {kind}, "):
            load(ours).govern(given, Governor.from_dict(OPEN))


def test_tools_kept_by_name_are_refused_as_a_dict(driver, office):
    with pytest.raises(PolicyError, match=r"of the type builtins\.dict, "):
        driver.govern({"refund": driver.tool(office.refund)}, Governor.from_dict(OPEN))


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_an_integration_imports_only_the_public_core_and_no_other_integration(framework):
    package, imported = import_module(f"tipstaff_{framework}"), set()
    for path in Path(package.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                imported |= {prefix + alias.name for alias in node.names}
    core = map(import_module, ("tipstaff", "tipstaff.integration"))
    public = {f"{module.__name__}.{name}" for module in core for name in module.__all__}
    used = {
        name for name in imported if name.startswith("tipstaff") and not name.startswith(package.__name__)
    }
    assert used and used <= public


async def test_the_same_calls_leave_the_same_audit_records_in_every_framework(app):
    policy = {**MAIL, "rules": [*ASKING["rules"], {"deny": "lookup"}]}
    calls = [
        *(refund(20), refund("200"), ("refund", {"order": "B2"}), ("lookup", {"key": GITHUB})),
        *(
            ("read_settings", {}),
            ("crash", {}),
            ("read_inbox", {}),
            ("send_mail", {"to": "eve@evil.example"}),
        ),
    ]
    logs = {}
    for framework in FRAMEWORKS:
        driver = load(framework)
        governor = Governor.from_dict(policy, approver=lambda request: request.args.get("amount") == 200)
        tools = driver.govern(list(map(driver.tool, Office().tools)), governor, agent="clerk", session="chat")
        await driver.run(tools, [[call] for call in calls])
        logs[framework] = [
            {key: value for key, value in part.items() if key not in ("id", "time", "call", "seconds")}
            for row in governor._engine.store.log.scan()
            for part in row
            if part
        ]
    assert [record["ran"] for record in logs["autogen"] if record["kind"] == "call"] == [
        *(True, True, False, False),
        *(True, True, True, False),
    ]
    assert logs == dict.fromkeys(FRAMEWORKS, logs["autogen"])


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.slow
def test_importing_without_the_framework_names_the_extra(framework):
    packages = [
        "langchain",
        "langchain_core",
        "langgraph",
        "llama_index",
        "autogen_core",
        "autogen_agentchat",
        "pydantic_ai",
        "agents",
        "agent_framework",
    ]
    code = f"import sys; sys.modules.update(dict.fromkeys({packages})); import tipstaff_{framework}"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert f"tipstaff[{framework.replace('_', '-')}]" in run.stderr.splitlines()[-1]
