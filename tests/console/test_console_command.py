import json
import re
import signal
import subprocess
import sys
from contextlib import closing, contextmanager

import httpx
import pytest

from tests.support.org import eventually, step
from tests.support.receiver import SECRET, Receiver, webhook
from tipstaff import Governor
from tipstaff._cli import main
from tipstaff._console.server import listen


@contextmanager
def running(*options):
    """The console's URL and the tokens that it showed."""
    command = [sys.executable, "-m", "tipstaff", "console", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while " at http" not in said and (line := process.stdout.readline()):
                said += line
            yield (
                re.search("http://127.0.0.1:[0-9]+", said)[0],
                dict(re.findall(r"New (\w+) token.*: (\S+)", said)),
            )
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == ("", 0)


def ask(method, url, token, **body):
    return httpx.request(
        method, url, headers={"Authorization": f"Bearer {token}"}, json=body or None, timeout=30
    )


def test_the_first_start_makes_keys_a_database_and_tokens_that_are_shown_once(app, monkeypatch):
    with running("--org", "acme", "--dir", "org") as (url, tokens):
        assert {"org.key", "org.pub", "console.db"} <= {path.name for path in (app / "org").iterdir()}
        monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", tokens["device"])
        org = f"org: {{id: acme, bundle: {url}/api/policy, public_key: org/org.pub}}"
        (app / "tipstaff.yaml").write_text(f"tier: autonomous\n{org}\n")
        governor = Governor.from_file("tipstaff.yaml")
        ask("POST", f"{url}/api/admin/pause", tokens["admin"], agent="bot")
        eventually(lambda: step(governor, "search", agent="bot") == "paused")
    governor.close()
    monkeypatch.delenv("TIPSTAFF_DEVICE_TOKEN")
    with running("--org", "acme") as (url, shown):
        assert shown == {}
        assert ask("GET", f"{url}/api/admin/tool-policy", tokens["admin"]).json()["paused"] == ["bot"]


@pytest.mark.slow
def test_without_an_org_it_serves_the_policys_own_log(app, monkeypatch):
    (app / "tipstaff.yaml").write_text("tier: autonomous\n")
    step(Governor.from_file("tipstaff.yaml"), "search")
    monkeypatch.setenv("TIPSTAFF_ADMIN_TOKEN", token := "a-token-from-the-environment")
    with running() as (url, shown):
        assert [record["tool"] for record in ask("GET", f"{url}/api/activity", token).json()["records"]] == [
            "search"
        ]
    assert (shown, (app / "org").exists()) == ({}, False)


@pytest.mark.slow
def test_without_an_org_it_announces_an_answer_that_no_agent_is_there_to_hear(app, monkeypatch):
    monkeypatch.setenv("APPROVALS_SECRET", SECRET)
    with closing(Receiver()) as receiver:
        approvals = {"via": ["queue"], "timeout": 0, "notify": [webhook(receiver)]}
        (app / "tipstaff.yaml").write_text(json.dumps({"approvals": approvals}))
        with closing(Governor.from_file("tipstaff.yaml")) as governor:
            step(governor, "refund")
            [request] = governor.approvals.pending()
        with running() as (url, tokens):
            ask("POST", f"{url}/api/approvals/{request.id}", tokens["admin"], approved=True)
    assert receiver.events() == [
        ("approval.requested", request.id, "waiting"),
        ("approval.resolved", request.id, "approved"),
    ]


def refusal(capsys, *options):
    with pytest.raises(SystemExit) as ended:
        main(["console", "--org", "acme", *options])
    assert ended.value.code == 2
    return capsys.readouterr().err


def test_a_port_that_is_taken_is_named_and_nothing_is_made(app, capsys):
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        assert refusal(capsys, "--port", str(port)).startswith(
            f"cannot listen on 127.0.0.1:{port}: Address already"
        )
    assert list(app.iterdir()) == []


def test_a_device_token_that_is_also_the_admins_is_refused(app, capsys, monkeypatch):
    for role in ("ADMIN", "DEVICE"):
        monkeypatch.setenv(f"TIPSTAFF_{role}_TOKEN", "one-token-for-everything")
    assert "must differ" in refusal(capsys, "--port", "0")
