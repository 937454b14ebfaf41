"""A secret in a reviewer's note reaches neither the model nor any store or log."""

import logging

import pytest

from tests.console.conftest import join, serve  # noqa: F401
from tests.support.cli_run import tipstaff
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.recording import Tools
from tests.support.watch import Watch
from tipstaff import Answer, Governor
from tipstaff._approvals.queue import Queue

PASSWORD = "sword" + "fish"
NOTE, MASKED = f"Use {GITHUB} or password: {PASSWORD}", f"Use {SECRET} or password: {SECRET}"
QUEUE = {"tier": "supervised", "approvals": {"via": ["queue"], "timeout": 0}}


@pytest.fixture(autouse=True)
def nothing_is_kept_in_clear(app, caplog):
    caplog.set_level(logging.DEBUG)
    yield
    kept = b"".join(path.read_bytes() for path in app.rglob("*") if path.is_file())
    kept += repr([vars(record) for record in caplog.get_records("call")]).encode()
    assert [GITHUB.encode() in kept, PASSWORD.encode() in kept] == [False, False]


def told(governor):
    return str(Tools(governor, session="s1").call("refund"))


def test_from_an_approver_function(app):
    governor = Governor.from_dict({}, state="sqlite:///state.db", approver=lambda _: Answer(False, note=NOTE))
    assert MASKED in told(governor)


@pytest.mark.parametrize("is_broken", [False, True])
def test_from_the_command_line(app, is_broken):
    policy = app / "tipstaff.yaml"
    policy.write_text(
        "approvals: {via: queue, timeout: 0}\nclassification: {patterns: {staff: 'EMP-\\d+'}}\n"
    )
    governor = Governor.from_file(policy)
    told(governor)
    [request] = tipstaff("approvals", "--json").json
    working = policy.read_text()
    policy.write_text("{" if is_broken else working)
    answered = tipstaff("approvals", "reject", request["id"], "--note", f"EMP-7: {NOTE}", "--json").json
    policy.write_text(working)
    staff = "[REDACTED:tipstaff:staff]"
    assert answered["answer"]["note"] == f"{'EMP-7' if is_broken else staff}: {MASKED}"
    assert f"{staff}: {MASKED}" in told(governor)


@pytest.mark.parametrize("by_form", [False, True])
@pytest.mark.parametrize("org", [None, "acme"])
def test_from_the_console(app, serve, join, org, by_form):  # noqa: F811
    state = f"sqlite:///{app}/state.db"
    console = serve() if org else serve(org=None, state=state)
    governor = join(console, QUEUE, state) if org else Governor.from_dict(QUEUE, state=state)
    watch = Watch(store := governor._engine.store)
    told(governor)
    [request] = console.relayed() if org else console.get("/api/approvals")
    if by_form:
        client, key = console.signed_in()
        client.post(f"/approvals/{request['id']}", data={"answer": "reject", "note": NOTE, "form_key": key})
    else:
        console.post(f"/api/approvals/{request['id']}", approved=False, note=NOTE)
    assert [e["detail"]["note"] for e in console.records("event") if e["event"] == "rejected"] == [MASKED]
    watch.until(lambda: not Queue(store).waiting())
    assert MASKED in told(governor)
