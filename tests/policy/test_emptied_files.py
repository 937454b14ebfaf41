"""A file that is rewritten in place is briefly empty. What it restricted must hold meanwhile."""

import time
from types import SimpleNamespace

import pytest

from tests.support.recording import Tools
from tipstaff import Governor, PolicyWarning
from tipstaff._files import watched

OPEN = "tier: autonomous\n"
WITH_SKILL = OPEN + "skills: {tidy: {path: SKILL.md}}\nagents: {bot: {skills: [tidy]}}\n"
FILES = {
    "policy": (OPEN, "tipstaff.yaml", OPEN + "rules: [{deny: wipe}]\n"),
    "overlay": (OPEN, ".tipstaff/agents.yaml", "agents: {bot: {enabled: false}}\n"),
    "skill": (WITH_SKILL, "SKILL.md", "---\nallowed-tools: read\n---\n"),
}
BLANK = [b"", b" \r\n\t", b"\xef\xbb\xbf"]
NO_DATA = [b"# The rules\n  # follow", b"---\n", "# a\n".encode("utf-16"), b"null\n", b"%YAML 1.1\n---\n"]


def arranged(app, kind):
    policy, name, text = FILES[kind]
    (app / ".tipstaff").mkdir()
    (app / "tipstaff.yaml").write_text(policy)
    (app / name).write_text(text)
    return app / name, text


def loaded():
    return Tools(Governor.from_file("tipstaff.yaml", state="memory", approver=lambda _: True), agent="bot")


@pytest.mark.parametrize(
    ("kind", "empty"),
    [(kind, empty) for kind in FILES for empty in BLANK + (NO_DATA if kind != "skill" else [])],
)
def test_an_edit_that_empties_a_file_is_a_broken_one(app, kind, empty):
    file, _ = arranged(app, kind)
    tools = loaded()
    refused_at = tools.step("wipe")
    file.write_bytes(empty)
    with pytest.warns(PolicyWarning, match="is empty.*the last good version stays in force"):
        assert tools.step("wipe") == refused_at != "ran"
    file.write_text("# Tidy up\n" if kind == "skill" else "{}")
    assert tools.step("wipe") == "ran"


@pytest.mark.parametrize("kind", FILES)
def test_a_process_that_starts_in_that_instant_waits_for_the_rest(app, monkeypatch, kind):
    file, text = arranged(app, kind)
    monkeypatch.setattr(watched, "REWRITE_SECONDS", 20)
    monkeypatch.setattr(watched.time, "sleep", lambda _: file.write_text(text))
    file.write_text("")
    assert loaded().step("wipe") != "ran"


@pytest.mark.filterwarnings("error")
def test_an_overlay_that_begins_empty_loads_with_a_warning(app, monkeypatch):
    file, text = arranged(app, "overlay")
    monkeypatch.setattr(watched, "REWRITE_SECONDS", 0)
    file.write_text("")
    with pytest.warns(PolicyWarning, match="the overlay is empty, so it denies nothing"):
        tools = loaded()
    file.write_text("# Nothing yet\n")
    assert tools.step("wipe") == "ran"
    file.write_text(text)
    assert tools.step("wipe") != "ran"


def test_a_policy_that_stays_empty_loads_with_a_warning(app, monkeypatch):
    monkeypatch.setattr(watched, "REWRITE_SECONDS", 0)
    (app / "tipstaff.yaml").touch()
    with pytest.warns(PolicyWarning, match="the policy is empty, so it denies nothing"):
        governor = Governor.from_file("tipstaff.yaml")
    assert governor.check("read", {}).verdict == "ask"


def test_the_valid_half_of_a_policy_that_is_still_being_written_is_not_used(app, monkeypatch):
    file, text = arranged(app, "policy")
    tools, rest = loaded(), ["# The rules\n", text.removeprefix(OPEN)]
    monkeypatch.setattr(watched, "STILL_SECONDS", 20)
    with file.open("w", buffering=1) as writer:
        writer.write(OPEN)
        clock = vars(time) | {"sleep": lambda _: writer.write(rest.pop(0))}
        monkeypatch.setattr(watched, "time", SimpleNamespace(**clock))
        assert [tools.step("wipe", {"n": n}) for n in range(3)] == ["deny"] * 3
    assert (tools.ran, rest) == ([], [])


@pytest.mark.parametrize("how", ["shortened", "renamed", "lengthened"])
def test_a_finished_edit_governs_the_next_call_and_only_a_shortened_file_waits(app, monkeypatch, how):
    file, text = arranged(app, "policy")
    tools, waits, stays = loaded(), [], watched._stays
    monkeypatch.setattr(watched, "STILL_SECONDS", 0.05)
    monkeypatch.setattr(watched, "_stays", lambda *args: waits.append(args) or stays(*args))
    target = app / "draft" if how == "renamed" else file
    target.write_text(OPEN + "#" * len(text) * (how == "lengthened"))
    target.replace(file)
    assert (tools.step("wipe"), bool(waits)) == ("ran", how == "shortened")
