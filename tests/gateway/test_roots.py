"""Where a server starts a relative path."""

import json

import pytest

from tests.gateway.wired import CAPABILITIES, OPEN, Puppet, Wire, new, refusal, text, tool

ROOTED = OPEN + "tools: {mcp__shop: {root: ./notes}}"
OFFER = {"roots": {"listChanged": True}, "sampling": {}}
ANSWER = {"roots": [{"uri": "file:///project"}]}
TOOLS = [tool(name) for name in ("read_file", "read_multiple_files", "move_file", "git_add")]


@pytest.mark.parametrize("entry", ["mcp__shop: {root: .}", "mcp__shop__refund: {mounts: {/: .}}"])
def test_a_server_with_a_root_never_hears_of_the_clients(entry, office, client, server):
    office.write(OPEN + f"tools: {{{entry}}}")
    client.call("refund")
    client.greet(OFFER)
    client.send(method="notifications/roots/list_changed")
    client.ask("prompts/get", **new(OFFER, name="a", inputResponses={"where": ANSWER}))
    client.ask("tools/call", **new(OFFER, name="refund"))
    assert server.got("initialize")[0]["capabilities"] == {"sampling": {}}
    assert server.got("tools/call")[1]["_meta"][CAPABILITIES] == {"sampling": {}}
    assert "roots" not in json.dumps(server.heard)
    server.send(id="r", method="roots/list")
    assert "error" in server.take(id="r") and client.got("roots/list") == []


@pytest.mark.parametrize(
    ("policy", "name", "arguments", "runs"),
    [
        (OPEN, "read_file", {"path": "a"}, False),
        (OPEN, "read_file", {"path": "$HOME/a"}, False),
        (OPEN, "read_file", {"path": "~/a"}, True),
        (OPEN, "read_multiple_files", {"paths": ["/srv/a", "b"]}, False),
        (OPEN, "move_file", {"source": "/srv/a", "destination": "b"}, False),
        (OPEN, "git_add", {"repo_path": ".", "files": ["a"]}, False),
        (OPEN, "git_add", {"repo_path": "/srv/a", "files": ["a"]}, True),
        (ROOTED, "read_file", {"path": "b/../a"}, True),
        (ROOTED, "read_file", {"path": "b/../../a"}, False),
    ],
)
def test_a_relative_path_needs_a_known_start(policy, name, arguments, runs, office, client, server):
    office.write(policy)
    server.tools = TOOLS
    reply = client.call(name, **arguments)
    assert server.calls == [(name, arguments)] * runs
    assert runs or "absolute path" in refusal(reply)


@pytest.mark.slow
@pytest.mark.parametrize("is_new", [False, True])
def test_a_root_that_comes_after_the_clients_is_not_believed(is_new, own_office):
    server = Puppet(own_office.folder, TOOLS)
    with Wire(own_office, *server.command) as client:
        if is_new:
            client.ask("prompts/get", **new(OFFER, name="a", inputResponses={"where": ANSWER}))
        else:
            client.greet(OFFER)
            server.send(id="r", method="roots/list")
            client.send(id=client.take("roots/list")["id"], result=ANSWER)
            server.take(id="r")
        assert "file:///project" in json.dumps(server.heard)
        own_office.write(ROOTED)
        assert "absolute path" in refusal(client.call("read_file", path="a"))
        assert client.call("read_file", path="/project/a")["result"] == text("Done.")


def test_a_trusted_folder_covers_relative_paths_into_it(office, client, server):
    (notes := office.folder / "notes").mkdir(exist_ok=True)
    (notes / "out").symlink_to(office.folder)
    office.write(f"{ROOTED}\ntrusted_values: ['{notes}/*']")
    server.tools = [tool("write_file"), tool("reviews", {"openWorldHint": True})]
    client.call("reviews")
    assert "untrusted" in refusal(client.call("write_file", path="out/u.md"))
    assert client.call("write_file", path="u.md")["result"] == text("Done.")
