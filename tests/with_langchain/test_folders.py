"""Paths are judged from where the tool stands. Shells here run only `cd` and `echo`, in a scratch folder."""

import sys

import pytest
from langchain.agents.middleware import FilesystemFileSearchMiddleware, ShellToolMiddleware
from langchain_community.agent_toolkits import FileManagementToolkit
from langchain_community.tools import ShellTool
from langchain_experimental.llm_bash.bash import BashProcess

from tests.support.langchain_agents import GO, agent, statuses, thread
from tipstaff import Governor
from tipstaff_langchain import GovernorMiddleware, govern


@pytest.fixture
def work(app):
    (app / "work" / "notes").mkdir(parents=True)
    return app / "work"


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def writer(work):
    policy = {"rules": [{"allow": "write_file", "when": {"file_path": {"path": "./work/notes/**"}}}]}
    tools = govern(FileManagementToolkit(root_dir=str(work)), Governor.from_dict(policy))
    return {tool.name: tool for tool in tools}["write_file"]


def test_a_toolkits_paths_start_at_its_own_root(work, invoke):
    paths = ("notes/a.md", "work/notes/b.md", "notes/../c.md")
    turns = [[("write_file", {"file_path": path, "text": "x"})] for path in paths]
    assert statuses(invoke(agent([writer(work)], *turns), GO)) == ["success", "error", "error"]
    assert files(work) == ["notes/a.md"]


def test_a_root_that_is_changed_later_is_followed(work, app):
    moved = writer(work).model_copy(update={"root_dir": str(app)})
    for path in ("notes/a.md", "work/notes/b.md"):
        moved.run({"file_path": path, "text": "x"})
    assert files(app) == ["work/notes/b.md"]


def test_file_search_paths_start_at_the_middlewares_root(work):
    policy = {"rules": [{"allow": "glob_search", "when": {"path": {"path": "./work/notes/**"}}}]}
    (work / "notes" / "2025").mkdir()
    middleware = [
        FilesystemFileSearchMiddleware(root_path=str(work)),
        GovernorMiddleware(Governor.from_dict(policy)),
    ]
    turn = [("glob_search", {"pattern": "*", "path": path}) for path in ("/notes/2025", "notes/2025", "/")]
    assert statuses(agent([], turn, middleware=middleware).invoke(GO)) == ["success", "success", "error"]


@pytest.fixture
def governor(work):
    gates = {"add": [{"path": "./work/notes/kept*", "access": "any", "verdict": "deny"}]}
    return Governor.from_dict({"tier": "autonomous", "safety_gates": gates})


def run_shell(governor, work, *calls, **options):
    turns = [[("shell", {"command": call} if isinstance(call, str) else call)] for call in calls]
    middleware = [ShellToolMiddleware(work, **options), GovernorMiddleware(governor)]
    return statuses(agent([], *turns, middleware=middleware).invoke(GO, thread()))


def test_the_agents_shell_is_followed_from_call_to_call(governor, work):
    told = run_shell(
        governor, work, "echo > kept1", "echo > notes/kept2", "cd notes", "echo > kept3", "echo > a"
    )
    assert (told, files(work)) == (["success", "error", "success", "error", "success"], ["kept1", "notes/a"])


def test_a_restarted_shell_and_a_new_runs_shell_stand_at_the_root_again(governor, work):
    run_shell(governor, work, "cd notes", {"restart": True}, "echo > notes/kept1", "echo > kept2", "cd notes")
    run_shell(governor, work, "echo > notes/kept3", "echo > kept4")
    assert files(work) == ["kept2", "kept4"]


def test_a_shell_that_moves_at_start_up_is_not_taken_to_stand_at_the_root(work):
    governor = Governor.from_dict({"rules": [{"allow": ["shell(echo *)", "shell(> ./work/top*)"]}]})
    run_shell(governor, work, "echo > top1")
    run_shell(governor, work, "echo > top2", startup_commands="cd notes")
    assert files(work) == ["top1"]


@pytest.mark.filterwarnings("ignore:The shell tool has no safeguards")
@pytest.mark.parametrize("persistent", [False, True])
def test_shell_tool_is_judged_where_it_stands_whichever_session_moved_it(
    persistent, governor, work, monkeypatch
):
    if persistent and sys.platform != "linux":
        pytest.skip("only Linux tells where another process stands")
    monkeypatch.chdir(work)
    [shell] = govern([ShellTool(process=BashProcess(persistent=persistent))], governor)
    for session, command in (("one", "cd notes"), ("two", "echo > kept1"), ("two", "echo > a")):
        with governor.session(session):
            shell.run({"commands": command})
    assert files(work) == (["notes/a"] if persistent else ["a", "kept1"])
