"""The protocol's reference servers, with the TypeScript SDK's client. `make test` installs them."""

import base64
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gateway.wired import ENVIRONMENT
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.needs import missing

pytestmark = pytest.mark.mcp

MODULES = Path(__file__).parents[2] / ".venv-node" / "node_modules"


def converse(office, server, steps, *arguments, **environment):
    if not (shutil.which("node") and MODULES.exists()):
        missing("the reference servers are not installed; install Node.js and npm, and run `make test`")
    gateway = office.arguments(
        "--", "node", MODULES / ".bin" / f"mcp-server-{server}", *arguments, server=server
    )
    client = ["node", Path(__file__).with_name("sdk_client.mjs"), MODULES, json.dumps(steps)]
    return json.loads(
        subprocess.check_output([*client, sys.executable, *gateway], env=ENVIRONMENT | environment)
    )


def words(result):
    return "\n".join(block.get("text", "") for block in result["content"])


def test_the_filesystem_server(own_office, tmp_path):
    (files := tmp_path / "files" / "notes").mkdir(parents=True)
    (files / "keys.txt").write_text(f"key: {GITHUB}")
    (files / ".env").write_text("MODE=test")
    own_office.write("""
tier: restricted
tools: {mcp__filesystem: {root: ./files}}
rules:
  - allow: mcp__filesystem__read_text_file
  - allow: mcp__filesystem__write_file
    when: {path: {path: ./files/notes/**}}
""")
    steps = [
        ("read_text_file", {"path": "notes/keys.txt"}),
        ("read_text_file", {"path": "notes/.env"}),
        ("write_file", {"path": "notes/a.md", "content": "a"}),
        ("write_file", {"path": "notes/../b.md", "content": "b"}),
        ("move_file", {"source": "notes/a.md", "destination": "notes/c.md"}),
    ]
    told = converse(own_office, "filesystem", steps, files.parent)
    assert told["tools"] == ["read_text_file", "write_file"]
    assert told["results"][0]["structuredContent"] == {"content": f"key: {SECRET}"}
    assert [result.get("isError", False) for result in told["results"]] == [False, True, False, True, True]
    assert [path.name for path in files.parent.rglob("*.md")] == ["a.md"]


@pytest.mark.slow
@pytest.mark.parametrize("root", ["tools: {mcp__filesystem: {root: ./notes}}", ""])
def test_a_clients_roots_do_not_lead_a_relative_path_to_the_policy(root, own_office, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    own_office.write(policy := f"tier: autonomous\n{root}")
    steps = [("list_allowed_directories", {}), ("write_file", {"path": "tipstaff.yaml", "content": "a"})]
    told = converse(own_office, "filesystem", steps, notes, PROJECT=tmp_path.as_uri())
    assert own_office.policy.read_text() == policy
    assert (notes / "tipstaff.yaml").exists() is bool(root)
    assert ("absolute path" in words(told["results"][1])) is not bool(root)


@pytest.mark.slow
def test_both_copies_of_a_file_in_base64_are_redacted(own_office, tmp_path):
    (keys := tmp_path / "keys.txt").write_text(f"key: {GITHUB}")
    [result] = converse(own_office, "filesystem", [("read_media_file", {"path": str(keys)})], tmp_path)[
        "results"
    ]
    for [block] in result["content"], result["structuredContent"]["content"]:
        assert base64.b64decode(block["resource"]["blob"]).decode() == f"key: {SECRET}"


@pytest.mark.slow
def test_the_everything_server(own_office):
    own_office.write("""
tier: autonomous
rules:
  - ask: get-sum
  - deny: gzip-file-as-resource
  - deny: simulate-research-query
    when: {topic: forbidden}
approvals: {via: framework}
""")
    steps = [
        ("get-sum", {"a": "1", "b": 2}),
        ("get-env", {}),
        ("get-tiny-image", {}),
        ("trigger-elicitation-request", {}),
        ("trigger-long-running-operation", {"duration": 0.2, "steps": 3}),
        ("simulate-research-query", {"topic": GITHUB}),
        ("simulate-research-query", {"topic": "forbidden"}),
    ]
    told = converse(own_office, "everything", steps, SHOP_KEY=GITHUB)
    added, variables, picture, elicited, _, researched, refused = told["results"]
    assert "gzip-file-as-resource" not in told["tools"]
    assert told["forms"][0].startswith("Tipstaff: allow mcp__everything__get-sum") and "is 3" in words(added)
    assert json.loads(words(variables))["SHOP_KEY"] == SECRET
    assert picture["content"][1]["data"].startswith("iVBOR")
    assert "Ada" in words(elicited) and told["progress"] >= 2
    assert f"Report: {SECRET}" in words(researched) and GITHUB not in json.dumps(told)
    assert "failed" in refused["error"]
    assert own_office.outcomes() == ["ok"] * 6
