"""How a gateway starts and ends. Its standard output is parsed throughout, so it holds only the protocol."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.gateway.wired import ENVIRONMENT, Puppet, Wire, tool, until
from tests.support.slow import slow_except
from tipstaff._mcp.messages import MESSAGE_BYTES

ASKING = "rules: [{allow: mcp__shop__look}]\napprovals: {via: queue}"


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def stubborn(server, pids):
    """The server's command, with a grandchild that ignores SIGTERM and holds the server's output open."""
    script = 'trap "" TERM; sleep 600 & echo $$ $! > "$0"; exec "$@"'
    return ["--", "sh", "-c", script, pids, *server.command[1:]]


def flood(peer):
    with suppress(BrokenPipeError):
        peer.write(b"a" * (MESSAGE_BYTES + 1))


ENDINGS = {
    "the client leaves": (lambda client, server, pid: client.sink.close(), 0, ""),
    "SIGTERM": (lambda client, server, pid: client.process.terminate(), 0, ""),
    "SIGINT": (lambda client, server, pid: client.process.send_signal(signal.SIGINT), 0, ""),
    "SIGHUP": (lambda client, server, pid: client.process.send_signal(signal.SIGHUP), 0, ""),
    "SIGKILL": (lambda client, server, pid: client.process.kill(), -9, ""),
    "the server dies": (
        lambda client, server, pid: os.kill(pid, 9),
        2,
        "the server has stopped, with status -9",
    ),
    "a client's flood": (lambda client, server, pid: flood(client), 2, "the client sent a message larger"),
    "a server's flood": (lambda client, server, pid: flood(server), 2, "the server sent a message larger"),
}


@pytest.mark.parametrize("how", slow_except(ENDINGS, "the client leaves", "the server dies"))
def test_each_ending_settles_every_call_and_leaves_no_process(how, own_office, tmp_path):
    end, code, said = ENDINGS[how]
    own_office.write(ASKING)
    server = Puppet(tmp_path, [tool("look", {"openWorldHint": False}), tool("refund")])
    server.replies["tools/call"] = None
    with Wire(
        own_office, *stubborn(server, tmp_path / "pids"), PYTHONWARNINGS="ignore::UserWarning"
    ) as client:
        ids = [client.start("tools/call", name=name) for name in ("look", "refund")]
        server.take("tools/call")
        until(own_office.governor.approvals.pending)
        pids = list(map(int, (tmp_path / "pids").read_text().split()))
        end(client, server, pids[0])
        assert client.ended() == code
    until(lambda: not any(map(is_alive, pids)))
    assert client.errors.startswith(said) and client.errors.count("\n") == bool(said)
    assert server.calls == [("look", {})]
    if how != "SIGKILL":
        assert all("No reply came" in client.take(id=id)["error"]["message"] for id in ids)
        assert own_office.outcomes() in (["cancelled"], ["error"])
        assert [record.get("approval") for record in own_office.log()] == [None, "cancelled"]
        assert own_office.governor.approvals.pending() == []


@pytest.mark.parametrize(
    ("policy", "options", "said"),
    [
        ("rules: [{deney: a}]", [], "tipstaff.yaml:1: unknown key 'deney'"),
        ("agents: {desk: {}}", ["--agent", "dsk"], "'dsk'"),
        ("", ["--policy", "no-such-policy.yaml"], "give --policy an absolute path"),
        ("", ["--server", "a__b"], "the server name 'a__b'"),
        ("", [], "the policy is empty"),
    ],
)
def test_what_cannot_work_starts_no_server(policy, options, said, own_office, tmp_path):
    own_office.write(policy)
    with Wire(own_office, *options, "--", "touch", tmp_path / "started") as client:
        assert (client.ended(), client.heard) == (2, [])
    assert said in client.errors and "Traceback" not in client.errors
    assert not (tmp_path / "started").exists()


def test_a_missing_command_says_what_to_do(own_office):
    with Wire(own_office, "--", "no-such-server") as client:
        assert client.ended() == 2
    assert "'no-such-server' cannot be started" in client.errors and "absolute path" in client.errors


def test_the_server_gets_the_users_variables_but_not_tipstaffs(own_office, tmp_path):
    own_office.write("approvals: {via: queue, notify: [{slack_env: CHAT_HOOK}]}")
    given = dict.fromkeys(
        ["SHOP_TOKEN", "CHAT_HOOK", "TIPSTAFF_DEVICE_TOKEN", "TIPSTAFF_MCP_HEADER_KEY"], "a"
    )
    with Wire(own_office, "--", "sh", "-c", 'env > "$0"', tmp_path / "env", **given) as client:
        client.ended()
    assert [name for name in given if f"{name}=" in (tmp_path / "env").read_text()] == ["SHOP_TOKEN"]


def test_what_a_provider_prints_stays_out_of_the_protocol(own_office, tmp_path):
    (tmp_path / "noisy.py").write_text(
        "import os\nprint('Loading')\nos.write(1, b'Loaded')\nfrom tipstaff import hookimpl\n@hookimpl\ndef tipstaff_rules(call): pass"
    )
    (info := tmp_path / "noisy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: noisy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[tipstaff]\nnoisy = noisy\n")
    path = f"{ENVIRONMENT['PYTHONPATH']}:{tmp_path}"
    with Wire(own_office, *Puppet(tmp_path).command, PYTHONPATH=path) as client:
        assert client.ask("ping")["result"] == {}
    assert "Loading" in client.errors and "Loaded" in client.errors


def test_the_sdk_is_needed_only_to_run(own_office):
    program = "import sys; sys.modules['mcp'] = None; from tipstaff._cli import run; run()"

    def run(*arguments):
        command = [sys.executable, "-c", program, *arguments]
        return subprocess.run(
            command, env=ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    assert "MCP server" in run("--help").stdout
    failed = run(*own_office.arguments("--", "true")[2:])
    assert (failed.returncode, failed.stderr) == (
        2,
        "this command needs the MCP SDK; install tipstaff[mcp]\n",
    )


def test_an_empty_overlay_starts_no_server(own_office, tmp_path):
    own_office.write("tier: autonomous")
    (folder := own_office.policy.parent / ".tipstaff").mkdir(exist_ok=True)
    (folder / "agents.yaml").touch()
    with Wire(own_office, "--", "touch", tmp_path / "started") as client:
        assert client.ended() == 2
    assert "the overlay is empty" in client.errors and not (tmp_path / "started").exists()
