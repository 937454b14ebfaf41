import json
import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.org import Org, runs, step
from tipstaff import PolicyError
from tipstaff._org import bundle, keys
from tipstaff._state.opening import open_store

DENY_WIPE = {"tool_denies": [{"tool": "wipe", "action": "deny"}]}
PAST = "2020-01-01T00:00:00Z"


def why(decision):
    return f"{decision.reason} {decision.trace}"


def forged(org):
    return Org(org.folder / "forger").signed(serial=99)


def forged_under_the_real_key_id(org):
    envelope = json.loads(forged(org))
    [signature] = envelope["signatures"].values()
    return json.dumps({**envelope, "signatures": {keys.key_id(org.key.public_key()): signature}})


FAULTS = {
    "forged": (forged, "no signature from a trusted key"),
    "forged under the real key's id": (forged_under_the_real_key_id, "altered after it was signed"),
    "altered": (lambda org: org.signed(DENY_WIPE).replace("wipe", "wype"), "altered after it was signed"),
    "truncated": (lambda org: org.signed()[:-40], "truncated"),
    "empty": (lambda org: "", "the bundle is empty"),
    "foreign": (lambda org: org.signed({"org": "globex"}), "another org, 'globex', not 'acme'"),
    "unsigned": (lambda org: "org: acme\nserial: 99\nexpires: 2999-01-01\n", "not a signed bundle"),
    "a web page": (lambda org: "<html>Sign in to the wifi</html>", "a web page"),
    "a later format": (lambda org: org.signed().replace('"version": 1', '"version": 2'), "upgrade Tipstaff"),
    "signed for another purpose": (
        lambda org: bundle.seal(bundle.ANSWER, {"org": "acme"}, [org.key]).replace(
            bundle.ANSWER, bundle.BUNDLE
        ),
        "altered after it was signed",
    ),
    "signed with an unknown key in it": (
        lambda org: bundle.seal(bundle.BUNDLE, {"org": "acme", "quota": 1}, [org.key]),
        "unknown key 'quota'",
    ),
    "too large": (lambda org: org.signed() + " " * 11_000_000, "limit of 10 MB"),
}


@pytest.mark.parametrize(("make", "message"), FAULTS.values(), ids=FAULTS)
def test_with_only_a_bad_bundle_every_call_is_denied_and_says_why(org, governed, make, message):
    org.bundle.write_text(make(org))
    decision = runs(governed(state="memory"), "search")
    assert decision.step == "org_deny"
    assert message in why(decision)


@pytest.mark.parametrize(("make", "message"), FAULTS.values(), ids=FAULTS)
def test_a_bad_bundle_leaves_the_last_good_one_in_force_even_after_a_restart(
    org, governed, caplog, make, message
):
    org.publish(DENY_WIPE)
    running = governed()
    org.bundle.write_text(make(org))
    for governor in (running, governed()):
        assert (step(governor, "search"), step(governor, "wipe")) == ("ran", "org_deny")
    assert message in caplog.text


def test_a_missing_bundle_denies_until_it_appears(org, governed):
    governor = governed()
    assert "cannot read the bundle: No such file" in why(runs(governor, "search"))
    org.publish()
    assert step(governor, "search") == "ran"


def test_each_edit_of_the_file_governs_the_very_next_call(org, governed):
    org.publish()
    governor = governed()
    for tool, other in [("aa", "bb"), ("bb", "aa")] * 4:
        org.publish(tool_denies=[{"tool": tool, "action": "deny"}])
        assert (step(governor, tool), step(governor, other)) == ("org_deny", "ran")


def test_a_replayed_bundle_is_refused_before_and_after_a_restart(org, governed, caplog):
    lenient = org.signed(serial=1)
    org.publish(DENY_WIPE, serial=2)
    running = governed()
    org.bundle.write_text(lenient)
    assert (step(running, "wipe"), step(governed(), "wipe")) == ("org_deny", "org_deny")
    assert "rollback: its serial is 1, and 2 was already seen" in caplog.text


def test_a_serial_that_another_process_saw_counts_too(org, governed):
    org.publish(serial=1)
    idle = governed()
    org.publish(DENY_WIPE, serial=3)
    governed()
    org.publish(serial=2)
    assert step(idle, "wipe") == "org_deny"


def test_a_bundle_planted_in_the_store_is_ignored(app, org, governed):
    org.publish(DENY_WIPE)
    governed()
    store = open_store(f"sqlite:///{app}/state.db")
    [(key, text)] = store.entries("org-bundle")
    assert store.swap("org-bundle", key, text, forged_under_the_real_key_id(org))
    store.close()
    org.bundle.unlink()
    assert step(governed(), "search") == "org_deny"


def test_a_bundle_expires_under_a_running_agent(org, governed, monkeypatch):
    org.publish(expires=datetime.fromtimestamp(time.time() + 60, UTC))
    governor = governed()
    assert step(governor, "search") == "ran"
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert "(serial 1) expired at" in why(runs(governor, "search"))


def test_keep_denies_drops_only_the_allows_of_an_expired_bundle(org, governed):
    rows = [
        {"tool": "wipe", "action": "deny"},
        {"tool": "pay", "action": "ask"},
        {"tool": "post", "action": "allow"},
    ]
    org.publish(tool_denies=rows, paused="rogue", expires=PAST, on_expiry="keep_denies")
    governor = governed({"global_deny_tools": ["post"]})
    steps = [step(governor, tool) for tool in ("search", "wipe", "pay", "post")]
    assert steps == ["ran", "org_deny", "firm_ask", "deny"]
    assert step(governor, "search", agent="rogue") == "paused"


def test_rules_reach_only_their_scope(org, governed):
    org.publish(
        tool_denies=[
            {"tool": "a", "action": "deny", "scope": "agent", "scopeId": "Bot"},
            {"tool": "b", "action": "deny", "scope": "device", "scopeId": "LAPTOP-7"},
            {"tool": "c", "action": "deny", "scope": "session", "scopeId": "s1"},
            {"tool": "d*", "action": "deny", "when": {"env": "prod"}, "reason": "Change freeze."},
        ]
    )
    here, elsewhere = governed(), governed(device="server-1")
    assert [step(here, tool, agent="bot", session="s1") for tool in "abc"] == ["org_deny"] * 3
    assert [step(elsewhere, tool, agent="other", session="s2") for tool in "abc"] == ["ran"] * 3
    assert step(here, "deploy", {"env": "dev"}) == "ran"
    assert "Change freeze." in runs(here, "deploy", {"env": "prod"}).reason


@pytest.mark.parametrize(("paused", "steps"), [("Bot", ["paused", "ran"]), ("*", ["paused", "paused"])])
def test_the_org_pauses_one_agent_or_all(org, governed, paused, steps):
    org.publish(paused=[paused])
    governor = governed()
    assert [step(governor, "search", agent=agent) for agent in ("bot", "other")] == steps


@pytest.mark.parametrize(
    ("setting", "policy"), [("observe", {"mode": "observe"}), ("auto_approve", {"auto_approve": True})]
)
def test_a_forbidden_setting_has_no_effect(org, governed, setting, policy):
    org.publish()
    governor = governed({**policy, "tier": "supervised"})
    assert step(governor, "search") == "ran"
    org.publish(forbid=setting)
    assert step(governor, "search") == "tier"


def test_keys_rotate_with_no_call_denied(app, org, governed):
    new = Org(app / "new")
    org.publish(serial=1)
    governor = governed()

    def numbered(serial):
        return {"serial": serial, "tool_denies": [{"tool": f"tool{serial}", "action": "deny"}]}

    def holds(serial):
        assert (step(governor, "search"), step(governor, f"tool{serial}")) == ("ran", "org_deny")

    document, _ = bundle.read_unverified(org.signed(numbered(2)))
    org.bundle.write_text(bundle.sign(document, [org.key, new.key]))
    holds(2)
    org.public_key.write_text(new.public_key.read_text())
    holds(2)
    org.bundle.write_text(new.signed(numbered(3)))
    holds(3)
    org.publish(serial=4)
    holds(3)


def test_dropping_a_stolen_key_drops_what_it_signed(app, org, governed):
    new = Org(app / "new")
    org.public_key.write_text(org.public_key.read_text() + new.public_key.read_text())
    org.publish(serial=2**62)
    governor = governed()
    org.public_key.write_text(new.public_key.read_text())
    assert step(governor, "search") == "org_deny"
    org.bundle.write_text(new.signed(serial=1))
    assert step(governor, "search") == "ran"


def test_files_saved_with_a_bom_and_crlf_still_verify(org, governed):
    org.publish(DENY_WIPE)
    for path in (org.bundle, org.public_key):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert step(governed(), "search") == "ran"


def test_a_tool_cannot_rewrite_the_bundle_or_the_key(org, governed):
    org.publish()
    governor = governed()
    steps = [
        step(governor, "write_file", {"file_path": path}) for path in ("org/org.bundle", "org/org.pub", "x")
    ]
    assert steps == ["floor", "floor", "ran"]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"public_key": "absent.pub"}, "absent.pub: cannot read the org's key"),
        ({"public_key": "org/org.key"}, "this is the private key"),
        ({"public_key": "org/org.bundle"}, "not a public key"),
        ({"bundle": "ftp://127.0.0.1/org.bundle"}, "an http or https URL"),
        ({"bundle": "https://me:pw@127.0.0.1/org.bundle"}, "takes no user or password"),
    ],
)
def test_a_section_that_cannot_work_fails_to_load(org, governed, section, message):
    org.publish()
    with pytest.raises(PolicyError, match=message):
        governed(**section)


@pytest.mark.slow
@given(st.data())
def test_no_edit_of_a_bundle_changes_what_it_says(tmp_path_factory, data):
    org = Org(tmp_path_factory.mktemp("org"))
    text, trusted = org.signed(DENY_WIPE), keys.load_public([org.public_key])
    start = data.draw(st.integers(0, 330))
    edited = text[:start] + data.draw(st.text(max_size=3)) + text[start + data.draw(st.integers(0, 3)) :]
    try:
        document = bundle.verify(edited, trusted, "acme").document
    except bundle.Rejected:
        return
    assert document == bundle.verify(text, trusted, "acme").document
