"""Built-in profiles against the schemas and the behaviour of the real tools."""

import inspect

import pytest

from tests.support.recording import Tools
from tipstaff import Governor
from tipstaff._reading.choosing import Profiles
from tipstaff._reading.known_tools import _LANGCHAIN, known_profile
from tipstaff._reading.profile import arguments_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

CLASSES = """
    ReadFileTool WriteFileTool DeleteFileTool CopyFileTool MoveFileTool ListDirectoryTool FileSearchTool ShellTool
    RequestsGetTool RequestsPostTool RequestsPutTool RequestsPatchTool RequestsDeleteTool NavigateTool
    QuerySQLDatabaseTool QuerySparkSQLTool GmailSendMessage GmailCreateDraft GmailSearch GmailGetMessage
    GmailGetThread O365SendMessage O365CreateDraftMessage O365SendEvent O365SearchEmails O365SearchEvents
    SlackSendMessage SlackScheduleMessage SlackGetMessage DuckDuckGoSearchRun WikipediaQueryRun
"""


@pytest.mark.parametrize("name", CLASSES.split())
def test_a_langchain_tool_has_each_argument_that_its_profile_names(name):
    import langchain_community.tools

    tool = getattr(langchain_community.tools, name)
    tool_name = tool.model_fields["name"].default
    arguments = set(inspect.signature(tool._run).parameters) - {"self", "run_manager"}
    (listed,) = [known.profile for known in _LANGCHAIN if tool_name in known.names.split()]
    assert arguments_of(listed) <= arguments
    assert Profiles({}).of(tool_name, dict.fromkeys(arguments)) == listed


def test_an_autogen_file_tool_has_the_argument_that_its_profile_names():
    # The package's own import needs converters for many file formats.
    from importlib.metadata import files
    from runpy import run_path

    (source,) = [path for path in files("autogen-ext") if path.match("file_surfer/_tool_definitions.py")]
    tool = run_path(str(source.locate()))["TOOL_OPEN_PATH"]
    arguments = set(tool["parameters"]["properties"])
    assert arguments_of(known_profile(tool["name"], arguments)) == arguments


@pytest.mark.parametrize("path", ["hr/pay", "~/../hr/pay", "$HOME/../hr/pay", "link/pay", "gone/../link/pay"])
def test_no_spelling_that_the_real_reader_follows_gets_past_a_deny(app, path):
    from langchain_community.tools import ReadFileTool

    (app / "data/hr").mkdir(parents=True)
    (app / "data/hr/pay").write_text("figures")
    (app / "data/link").symlink_to("hr")
    assert ReadFileTool(root_dir="data").invoke({"file_path": path}) == "figures"
    policy = {
        "tier": "autonomous",
        "tools": {"read_file": {"root": "./data"}},
        "rules": [{"deny": "read_file(./data/hr/**)"}],
    }
    assert Tools(Governor.from_dict(policy)).step("read_file", {"file_path": path}) == "deny"


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("mcp__fs__read_multiple_files", {"paths": ["a", ".env"]}),
        ("mcp__fs__edit_file", {"path": ".git/hooks/pre-push", "edits": []}),
        ("mcp__fs__move_file", {"source": ".env", "destination": "a"}),
        ("mcp__git__git_add", {"repo_path": "~", "files": [".ssh/id_rsa"]}),
        ("NotebookEdit", {"notebook_path": ".env", "new_source": ""}),
        ("Grep", {"pattern": "KEY", "path": ".env"}),
        ("file_delete", {"file_path": ".git/hooks/pre-push"}),
    ],
)
def test_a_known_tool_meets_the_safety_gates(app, tool, args):
    assert Tools(Governor.from_dict({"tier": "autonomous"})).step(tool, args) == "floor"


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("mcp__git__git_commit", {"repo_path": ".", "message": "Never cat .env"}),
        ("mcp__git__git_diff", {"repo_path": ".", "target": "main"}),
        ("Grep", {"pattern": "KEY", "path": "."}),
        ("Glob", {"pattern": "**/*.py"}),
        ("copy_file", {"source_path": "a", "destination_path": "."}),
        ("shell", {"command": None, "restart": True}),
    ],
)
def test_ordinary_use_of_a_known_tool_runs(app, tool, args):
    assert Tools(Governor.from_dict({"tier": "autonomous"})).step(tool, args) == "ran"
