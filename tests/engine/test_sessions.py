import asyncio

import pytest

from tests.support.org import signed_org
from tests.support.recording import Tools, records
from tipstaff import Governor, PolicyError, ToolDenied
from tipstaff.integration import ToolGate, as_governor

OPEN = {"tier": "autonomous", "denial_limit": None}


def test_a_calls_session_is_the_first_of_given_enclosing_the_frameworks_and_the_default():
    governor = Governor.from_dict(OPEN)
    gate = ToolGate(governor, "t")
    with governor.session("outer"):
        with governor.session("inner"):
            ToolGate(governor, "t", session="given").call(dict, {}, session="thread")
            gate.call(dict, {}, session="thread")
        gate.call(dict, {})
    gate.call(dict, {}, session="thread")
    gate.call(dict, {})
    default = governor.session().id
    assert records(governor, "session") == [("given",), ("inner",), ("outer",), ("thread",), (default,)]
    assert Governor.from_dict(OPEN).session().id != default


async def test_tasks_keep_their_sessions_apart():
    governor = Governor.from_dict({"rules": [{"allow": "t", "context": {"role": "manager"}}]})

    async def work(role):
        async with governor.session(role, context={"role": role}):
            await asyncio.sleep(0)
            return governor.check("t", {}).verdict

    assert await asyncio.gather(work("manager"), work("clerk")) == ["allow", "ask"]


def test_leaving_the_block_ends_nothing_and_end_forgets_everything():
    governor = Governor.from_dict(OPEN)
    tools = Tools(governor, session="s")
    with governor.session("s") as session:
        session.scope(deny_tools="t")
    assert [tools.step("t"), tools.step("t", session="other")] == ["deny", "ran"]
    session.end()
    assert tools.step("t") == "ran"


@pytest.mark.parametrize(
    ("scope", "allowed", "denied"),
    [
        ({"allowed_tools": ["Bash(ls *)"]}, ["ls"], ["make"]),
        ({"allowed_tools": []}, [], ["ls"]),
        ({"deny_tools": ["Bash(git push *)"]}, ["git log"], ["git push"]),
        (
            {"allowed_paths": ["./docs/**"]},
            ["cat docs/a", "echo hi"],
            ["cat src/a", "ls /etc", "chmod +x src/a", "echo hi > a", 'cat "$f"', "cd .. && cat docs/a"],
        ),
        ({"deny_network": True}, ["ls"], ["curl https://example.com", "ls | nc example.com 80", "git push"]),
    ],
)
def test_a_scope_covers_shell_commands(scope, allowed, denied, app):
    tools = Tools(Governor.from_dict(OPEN))
    tools.governor.session().scope(**scope)
    assert [line for line in allowed + denied if tools.step("Bash", {"command": line}) == "ran"] == allowed


def test_a_scope_grants_nothing_and_a_new_one_replaces_the_old(app):
    tools = Tools(Governor.from_dict({"rules": [{"allow": "read_file"}]}))
    session = tools.governor.session()
    session.scope(allowed_tools=["read_file", "wipe"], allowed_paths="./docs/**")
    steps = [tools.step("wipe"), *(tools.step("read_file", {"file_path": path}) for path in ("docs/a", "a"))]
    assert steps == ["default", "ran", "deny"]
    session.scope(deny_network=True)
    assert tools.step("read_file", {"file_path": "a"}) == "ran"


def test_an_org_allow_lifts_a_scopes_names_and_never_its_limits_on_arguments(app):
    rows = [{"tool": tool, "action": "allow"} for tool in ("Bash", "read_file")]
    tools = Tools(Governor.from_dict({"org": signed_org(app / "org", {"tool_denies": rows})}))
    tools.governor.session().scope(
        allowed_tools=["Bash(ls *)"], deny_tools=["read_file"], allowed_paths=["./docs/**"]
    )
    assert tools.step("read_file", {"file_path": "docs/a"}) == "ran"
    assert tools.step("Bash", {"command": "echo hi"}) == "deny"
    trace = tools.call("read_file", {"file_path": "a"}).decision.trace
    assert [(entry.effect, entry.rule) for entry in trace if entry.source == "session scope"] == [
        ("decided", "outside allowed_paths"),
        ("lifted", "deny: read_file"),
        ("lifted", "not in allowed_tools"),
    ]


def test_a_wrong_scope_or_context_is_an_error():
    governor = Governor.from_dict(OPEN)
    with pytest.raises(PolicyError, match="session scope: 'a, b' is not a tool name"):
        governor.session().scope(deny_tools="a, b")
    with pytest.raises(TypeError, match="needs a session id"):
        governor.session(context={"role": "manager"})
    with pytest.raises(TypeError, match="plain data"):
        governor.session("s", context={"user": object()})


def test_a_persistent_shells_folder_is_followed_across_calls(app):
    (app / "keys").mkdir()
    policy = {
        **OPEN,
        "tools": {"sh": {"command": "line", "persistent": True}},
        "safety_gates": {"add": [{"path": "./keys/a", "access": "read", "verdict": "deny"}]},
    }
    tools = Tools(Governor.from_dict(policy))
    assert [tools.step("sh", {"line": line}) for line in ("cat a", "cd keys", "cat a")] == [
        "ran",
        "ran",
        "floor",
    ]


def test_one_path_gives_one_governor_and_a_broken_file_is_still_an_error(app):
    (app / "tipstaff.yaml").write_text("tier: autonomous")
    governor = as_governor("tipstaff.yaml")
    assert as_governor(app / "tipstaff.yaml") is governor
    (app / "tipstaff.yaml").write_text("teir: autonomous")
    with pytest.raises(PolicyError, match="did you mean 'tier'"), pytest.warns(match="last good"):
        as_governor("tipstaff.yaml")


def test_an_unknown_agent_or_plugin_is_reported_as_the_tool_is_governed():
    governor = Governor.from_dict({"agents": {"bot": {}}, "plugins": {"crm": {}}})
    with pytest.raises(PolicyError, match="'bott' is not under 'agents'; did you mean 'bot'"):
        ToolGate(governor, "t", agent="bott")
    with pytest.raises(PolicyError, match="the plugin 'crn' is not under 'plugins'"):
        ToolGate(governor, "t", agent="bot", plugin="crn")


def test_blocks_that_end_out_of_order_leave_no_session_open():
    governor = Governor.from_dict(OPEN)
    default = governor.session().id

    def turn(name):
        with governor.session(name):
            yield

    first, second = turn("manager"), turn("guest")
    next(first), next(second)
    list(first)
    assert governor.session().id == "guest"
    list(second)
    assert governor.session().id == default


def test_another_governors_session_does_not_displace_a_scope():
    governor, other = Governor.from_dict(OPEN), Governor.from_dict(OPEN)
    with governor.session("locked") as session:
        session.scope(allowed_tools=[])
        with other.session("open"):
            assert (Tools(governor).step("t"), Tools(other).step("t")) == ("deny", "ran")
        assert other.session().id == "locked"


def test_pausing_an_agent_that_the_policy_does_not_list_warns():
    with pytest.warns(match="did you mean 'checkout-bot'"):
        Governor.from_dict({"agents": {"checkout-bot": {}}}).pause("checkout_bot")


def test_a_refusal_uses_the_name_that_the_model_knows():
    with pytest.raises(ToolDenied, match=r"^Tipstaff denied the call to pay\."):
        ToolGate(Governor.from_dict({"tier": "restricted"}), "pay", server="shop").call(dict, {})


def test_a_servers_tool_that_is_declared_only_by_its_bare_name_is_left_out_with_a_warning():
    governor = Governor.from_dict({"plugins": {"p": {"allowed_tools": ["pay"]}}})
    with pytest.warns(match="mcp__shop__pay is left out"):
        assert not ToolGate(governor, "pay", server="shop", plugin="p").is_declared()
