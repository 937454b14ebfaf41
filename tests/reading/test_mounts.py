"""Tools that read an absolute path as a file under a folder of their own."""

import pytest

from tests.support.recording import Tools
from tipstaff import Governor, PolicyError
from tipstaff.integration import ToolGate

HR = {"labels": {"staff": {"paths": ["./ws/hr/**"], "action": "block"}}}


def steps(policy, tool, *paths):
    tools = Tools(Governor.from_dict({"denial_limit": None, **policy}))
    return [tools.step(tool, {"path": path}) for path in paths]


def test_a_mount_places_paths_for_allows_gates_and_labels(app):
    policy = {
        "tier": "restricted",
        "rules": [{"allow": "load(./ws/**)"}],
        "tools": {"load": {"mounts": {"/": "./ws"}}},
        "classification": HR,
    }
    paths = ["/usr/a", "a", "/", "/hr/a", "/x/../hr/a", "/.env", "/../a"]
    assert steps(policy, "load", *paths) == ["ran", "ran", "ran", "label", "label", "floor", "tier"]


def test_a_containers_folder_is_mounted_and_the_rest_stays_on_the_disk(app):
    policy = {
        "tier": "autonomous",
        "tools": {"mcp__files": {"mounts": {"/usr/projects/": "ws"}}},
        "classification": HR,
    }
    paths = ["/usr/projects/hr/a", "ws/hr/a", f"{app}/ws/hr/a", "/usr/projects2/hr/a", "hr/a"]
    assert steps(policy, "mcp__files__read_text_file", *paths) == ["label"] * 3 + ["ran"] * 2


def test_a_root_alone_does_not_end_inference(app):
    policy = {"tier": "autonomous", "tools": {"load": {"root": "ws"}}, "classification": HR}
    assert steps(policy, "load", "hr/a", "a") == ["label", "ran"]


@pytest.mark.parametrize(("mounts", "problem"), [({"ws": "."}, "starts with '/'"), ({"/": 5}, "needs text")])
def test_a_wrong_mount_is_an_error_with_its_place(mounts, problem):
    with pytest.raises(PolicyError, match=rf"policy\.tools\.load.*{problem}"):
        Governor.from_dict({"tools": {"load": {"mounts": mounts}}})


def test_a_path_that_leads_nowhere_on_the_disk_meets_what_limits_the_root_and_gains_no_allow(app):
    (app / "tipstaff.yaml").write_text(
        "rules: [{allow: write_file(./**)}, {deny: write_file(./ws/locked/**)}]\ndenial_limit: null\n"
    )
    governor = Governor.from_file("tipstaff.yaml")
    assert governor.check("write_file", {"file_path": "/tipstaff.yaml"}).step == "floor"
    ToolGate(governor, "write_file", root="ws")
    paths = ["/locked/a", "/open/a", "/usr/locked/a"]
    assert [governor.check("write_file", {"file_path": path}).step for path in paths] == [
        "deny",
        "default",
        "default",
    ]


def test_a_search_tool_of_any_name_reads_all_below_its_folder(app):
    assert steps({"tier": "autonomous", "classification": HR}, "grep_code", "ws", "docs") == ["label", "ran"]
