"""What `govern` takes, what it refuses, and what governing twice means."""

import subprocess
import sys

import pytest
from langchain_core.tools import BaseTool, StructuredTool
from langgraph._internal import _constants

from tests.support.langchain_agents import recorder, thread
from tests.support.recording import records
from tipstaff import Answer, Governor, PolicyError, ToolDenied
from tipstaff_langchain import govern

OPEN = {"tier": "autonomous"}


def test_it_takes_a_policy_path_and_a_plain_function(app, ran):
    def note(text: str) -> None:
        """Take a note."""
        ran.append(text)

    policy = app / "tipstaff.yaml"
    policy.write_text("rules: [{allow: note}]")
    [governed] = govern([note], policy)
    governed.invoke({"text": "first"})
    policy.write_text("rules: [{deny: note}]  # edited")
    with pytest.raises(ToolDenied):
        governed.invoke({"text": "second"})
    assert ran == ["first"]


def test_undeclared_tools_are_left_out(ran):
    policy = {"agents": {"bot": {"skills": ["pay"]}}, "skills": {"pay": {"allowed_tools": ["quote"]}}}
    tools = govern([recorder("quote", ran), recorder("wipe", ran)], Governor.from_dict(policy), agent="bot")
    assert [tool.name for tool in tools] == ["quote"]


class OwnInvoke(BaseTool):
    name: str = "odd"
    description: str = ""

    def _run(self):
        pass

    def invoke(self, input, config=None, **options):
        return "never reaches _run"


def patched():
    tool = recorder("odd", [])
    vars(tool)["_run"] = lambda **args: "ungated"
    return tool


@pytest.mark.parametrize(
    ("tools", "error", "message"),
    [
        ([OwnInvoke()], PolicyError, "'odd' cannot be governed: OwnInvoke overrides `invoke`"),
        ([patched()], PolicyError, "'odd' cannot be governed: its `_run` has been replaced"),
        ([{"type": "web_search"}], PolicyError, "'web_search' cannot be governed: .* model provider"),
        ([recorder("a", []), recorder("A", [])], PolicyError, "two tools have the name 'a'"),
        (["read_file"], PolicyError, "'read_file' cannot be governed: it is of the type builtins.str"),
    ],
)
def test_what_cannot_be_governed_is_refused_by_name(tools, error, message):
    with pytest.raises(error, match=message):
        govern(tools, Governor.from_dict(OPEN))


def test_an_unknown_agent_is_reported_at_once(ran):
    with pytest.raises(PolicyError, match="doc-bot"):
        govern([recorder("a", ran)], Governor.from_dict({"agents": {"docs-bot": {}}}), agent="doc-bot")


@pytest.mark.parametrize(
    ("owner", "name", "told"),
    [
        (BaseTool, "_filter_injected_args", "BaseTool._filter_injected_args, which langchain-core"),
        (_constants, "CONFIG_KEY_SCRATCHPAD", "__pregel_scratchpad, which langgraph"),
    ],
)
def test_a_version_without_a_private_attribute_fails_at_govern(monkeypatch, owner, name, told):
    tool = recorder("a", [])
    monkeypatch.delattr(owner, name)
    with pytest.raises(PolicyError, match=f"'a' cannot be governed: Tipstaff relies on {told}"):
        govern([tool], Governor.from_dict(OPEN))


@pytest.mark.slow
def test_importing_without_the_extra_names_it():
    code = "import sys; sys.modules['langchain'] = None; import tipstaff_langchain"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'tipstaff[langchain]'" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("first", "second", "judged"),
    [
        ({}, {}, [("default", None)]),
        ({"agent": "a"}, {"agent": "a"}, [("a", None)]),
        ({"plugin": "p"}, {"agent": "a"}, [("a", "p")]),
        ({"agent": "a"}, {}, [("a", None)]),
        ({"agent": "a"}, {"agent": "b"}, [("b", None), ("a", None)]),
        ({"plugin": "p"}, {"plugin": "q"}, [("default", "q"), ("default", "p")]),
    ],
)
def test_governing_twice_judges_once_for_each_party(first, second, judged, ran, invoke):
    governor = Governor.from_dict(OPEN)
    [twice] = govern(govern([recorder("pay", ran)], governor, **first), governor, **second)
    invoke(twice, {})
    twice.func("directly")
    assert (records(governor, "agent", "plugin"), len(ran)) == (judged * 2, 2)


@pytest.mark.parametrize("order", [("free", "bound"), ("bound", "free")])
def test_governing_twice_keeps_both_agents_limits(order, ran):
    governor = Governor.from_dict(OPEN | {"agents": {"free": {}, "bound": {"deny_tools": ["pay"]}}})
    [twice] = govern(govern([recorder("pay", ran)], governor, agent=order[0]), governor, agent=order[1])
    assert ("Tipstaff denied" in twice.run({}), ran) == (True, [])


def test_another_governors_gate_is_kept(ran):
    [strict] = govern([recorder("pay", ran)], Governor.from_dict({"tier": "restricted"}))
    for inner in (strict, StructuredTool.from_function(strict.func, description="Pay.")):
        assert "Tipstaff denied" in govern([inner], Governor.from_dict(OPEN))[0].run({})
    assert ran == []


def test_an_inner_approver_cannot_edit_past_an_outer_gate(ran):
    inner = Governor.from_dict({}, approver=lambda request: Answer(True, args={"amount": 900}))
    outer = Governor.from_dict({"rules": [{"allow": "pay", "when": {"amount": {"lt": 10}}}]})
    [twice] = govern(govern([recorder("pay", ran)], inner), outer)
    assert ("Tipstaff denied" in twice.run({"amount": 1}), ran) == (True, [])


def test_the_session_is_the_given_one_then_the_enclosing_one_then_the_thread(ran, invoke):
    governor = Governor.from_dict(OPEN)
    [free], [fixed] = (govern([recorder("a", ran)], governor, session=s) for s in (None, "given"))
    with governor.session("enclosing"):
        invoke(fixed, {}, thread())
        invoke(free, {}, thread())
    invoke(free, {}, thread(42))
    invoke(free, {})
    assert records(governor, "session") == [("given",), ("enclosing",), ("42",), (governor.session().id,)]
