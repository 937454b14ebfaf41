"""Which calls are known to do no more than their paths or shell lines say."""

import os

import pytest

from tipstaff import Profile
from tipstaff._reading.choosing import Profiles
from tipstaff._reading.reading import Reading


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(tool, args, declared=None, added=()):
        return Reading(args, Profiles(declared or {}).of(tool, args, added), root=os.getcwd())

    return read


def uses(reading):
    files = reading.known_files
    return files and {f"{use.access} {use.place and os.path.relpath(use.place.target)}" for use in files}


EDITED = {"read a", "write a"}
MOVED = {"read a", "write a", "write b"}
LOCAL = [
    ("Read", {"file_path": "a", "offset": 1, "limit": 9, "pages": "1-2", "allow_large": True}, {"read a"}),
    ("Write", {"file_path": "a", "content": "x"}, {"write a"}),
    ("Edit", {"file_path": "a", "old_string": "x", "new_string": "y", "replace_all": True}, EDITED),
    ("MultiEdit", {"file_path": "a", "edits": []}, EDITED),
    ("NotebookEdit", {"notebook_path": "a", "cell_id": "1", "new_source": "", "edit_mode": "insert"}, EDITED),
    ("Glob", {"pattern": "*.py"}, {"read ."}),
    ("Glob", {"pattern": "../other/*.py"}, {"read .", "read ../other"}),
    ("Grep", {"pattern": "x", "-n": True, "output_mode": "content", "type": "py"}, {"read ."}),
    ("LS", {"path": "a", "ignore": ["*.pyc"]}, {"read a"}),
    ("ls", {}, {"read ."}),
    ("grep", {"pattern": "x", "path": None, "glob": None, "max_count": None}, {"read ."}),
    ("edit_file", {"file_path": "a", "old_string": "x", "new_string": "y"}, EDITED),
    ("delete", {"file_path": "a"}, EDITED),
    ("write_file", {"file_path": "a", "text": "x", "append": False}, {"write a"}),
    ("copy_file", {"source_path": "a", "destination_path": "b"}, {"read a", "write b"}),
    ("move_file", {"source_path": "a", "destination_path": "b"}, MOVED),
    ("file_delete", {"file_path": "a"}, {"write a"}),
    ("file_search", {"pattern": "*.py"}, {"read ."}),
    ("list_directory", {}, {"read ."}),
    ("grep_search", {"pattern": "x", "path": "a", "include": None}, {"read a"}),
    ("glob_search", {"pattern": "*", "path": "a"}, {"read a"}),
    ("Read", {}, {"read None"}),
]
SERVED = [
    ("read_text_file", {"path": "a", "head": 3}, {"read a"}),
    ("read_multiple_files", {"paths": ["a", "b"]}, {"read a", "read b"}),
    ("write_file", {"path": "a", "content": "x"}, {"write a"}),
    ("edit_file", {"path": "a", "edits": [], "dryRun": False}, EDITED),
    ("create_directory", {"path": "a"}, {"write a"}),
    ("move_file", {"source": "a", "destination": "b"}, MOVED),
    ("list_directory_with_sizes", {"path": "a", "sortBy": "size"}, {"read a"}),
    ("directory_tree", {"path": "a", "excludePatterns": []}, {"read a"}),
    ("search_files", {"path": "a", "pattern": "*"}, {"read a"}),
]


@pytest.mark.parametrize(("tool", "args", "expected"), LOCAL)
def test_the_usual_file_tools_are_known(read, tool, args, expected):
    assert uses(read(tool, args)) == expected
    assert not read(tool, args).is_known_shell


@pytest.mark.parametrize(("tool", "args", "expected"), SERVED)
def test_a_servers_tools_are_known_once_it_has_a_root(read, tool, args, expected):
    annotated = [Profile(acts=True)] if "write a" in expected else []
    assert uses(read(f"mcp__fs__{tool}", args, {}, annotated)) is None
    assert uses(read(f"mcp__fs__{tool}", args, {"mcp__fs": Profile(root=".")}, annotated)) == expected


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("publish_report", {"path": "a"}),
        ("refund", {"amount": 5}),
        ("read_file", {"file_path": "a", "output_file": "b"}),
        ("read_file", {"file_path": "a", "url": "https://example.com"}),
        ("grep", {"pattern": "x", "where": "/etc"}),
        ("delete", {"id": 5, "file_path": "a"}),
        ("delete", {"path": "users/5"}),
        ("write", {"channel": "all", "text": "x", "file_path": "a"}),
        ("git_status", {"repo_path": "."}),
        ("git_commit", {"repo_path": "."}),
        ("browser_storage_state", {"filename": "a"}),
        ("run", {"command": "pwd"}),
        ("execute", {"code": "print(1)", "command": "pwd"}),
        ("Bash", {"command": "pwd", "env": {"PATH": "."}}),
        ("Bash", {"command": "pwd", "cwd": "a"}),
        ("mcp__box__bash", {"command": "pwd"}),
    ],
)
def test_a_guess_or_a_strange_argument_leaves_a_call_unknown(read, tool, args):
    assert (read(tool, args).known_files, read(tool, args).is_known_shell) == (None, False)


def test_a_declared_profile_is_known_unless_it_does_more(read):
    args = {"src": "a", "to": "x"}
    assert uses(read("load", args, {"load": Profile(reads="src")})) == {"read a"}
    for more in (
        {"network": True},
        {"acts": True},
        {"recipients": "to"},
        {"targets": "to"},
        {"command": "to"},
    ):
        reading = read("load", args, {"load": Profile(reads="src", **more)})
        assert (reading.known_files, reading.is_known_shell) == (None, False)


def test_the_usual_shells_and_declared_ones_are_known(read):
    shells = [
        read("Bash", {"command": "pwd", "description": "Look", "timeout": 5}),
        read("execute", {"command": "pwd", "timeout": None}),
        read("shell", {"command": "pwd"}),
        read("shell", {"command": "pwd", "restart": False}),
        read("terminal", {"commands": ["pwd"]}),
        read("run", {"line": "pwd", "why": "To look"}, {"run": Profile(command="line")}),
    ]
    assert [(each.is_known_shell, each.known_files) for each in shells] == [(True, None)] * len(shells)
