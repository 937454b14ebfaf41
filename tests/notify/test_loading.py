import json
import traceback
import warnings
from base64 import b64encode

import pytest

from tests.support.receiver import SECRET, event, webhook
from tipstaff import Governor, PolicyError, PolicyWarning
from tipstaff._notify.notifier import finish_sending
from tipstaff._policy.notifying import notifier_of_file
from tipstaff._state.memory import MemoryStore

HIDDEN = "Hidden9"
SLACK_URL = "https://hooks.slack.com/" + f"services/T0/B0/{HIDDEN}"
URL = f"https://ops.acme.example/{HIDDEN}"


@pytest.mark.parametrize(
    ("notify", "said"),
    [
        (SLACK_URL, "'notify' is a list"),
        ({"slack_env": "SLACK"}, "'notify' is a list"),
        ([SLACK_URL], "'notify' is a list"),
        ([{SLACK_URL: None}], "'notify' is a list"),
        ([None], "'notify' is a list"),
        ([{}], "is either"),
        ([{"webhook": URL}], "is either"),
        ([{"secret_env": "S"}], "is either"),
        ([{"slack_env": "A", "secret_env": "S"}], "is either"),
        ([{"slack_env": "A", "secret_env": "S", "webhook": URL}], "is either"),
        ([{"slack": SLACK_URL}], "did you mean 'slack_env'"),
        ([{"webhook": URL, "secret": HIDDEN}], "did you mean 'secret_env'"),
        ([{"slack_env": None}], "'slack_env' needs the name of an environment variable"),
        ([{"slack_env": SLACK_URL}], "'slack_env' needs the name"),
        ([{"slack_env": "${SLACK}"}], "'slack_env' needs the name"),
        ([{"webhook": URL, "secret_env": "whsec" + "_" + HIDDEN}], "'secret_env' needs the name"),
        ([{"webhook": URL, "secret_env": HIDDEN * 5}], "'secret_env' needs the name"),
        ([{"webhook": SLACK_URL, "secret_env": "S"}], "Slack's URL is a secret"),
        ([{"webhook": URL.replace("https", "http"), "secret_env": "S"}], "plain http is only for localhost"),
        (
            [{"webhook": f"http://localhost@ops.acme.example/{HIDDEN}", "secret_env": "S"}],
            "plain http is only",
        ),
        ([{"webhook": f"https://ops.acme.example:{HIDDEN}/", "secret_env": "S"}], "needs an https URL"),
        ([{"webhook": f"ops.acme.example/{HIDDEN}", "secret_env": "S"}], "needs an https URL"),
        ([{"webhook": URL + "\n", "secret_env": "S"}], "needs an https URL"),
        ([{"webhook": 5, "secret_env": "S"}], "needs an https URL"),
    ],
)
def test_a_malformed_entry_is_refused_with_its_place_and_never_repeated(app, notify, said):
    (app / "tipstaff.yaml").write_text(f"approvals:\n  via: queue\n  notify: {json.dumps(notify)}\n")
    with pytest.raises(PolicyError, match=r"^tipstaff\.yaml:3: ") as caught:
        Governor.from_file("tipstaff.yaml")
    assert said in str(caught.value)
    assert HIDDEN not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("key", "value", "said"),
    [
        ("secret_env", None, "is not set"),
        ("secret_env", " ", "is not set"),
        ("secret_env", f"{HIDDEN}!" * 5, "24 to 64 random bytes"),
        ("secret_env", f"{SECRET} {HIDDEN}é", "24 to 64 random bytes"),
        ("secret_env", b64encode(bytes(23)).decode(), "24 to 64 random bytes"),
        ("secret_env", b64encode(bytes(65)).decode(), "24 to 64 random bytes"),
        ("slack_env", None, "is not set"),
        ("slack_env", HIDDEN, "needs an https URL"),
        ("slack_env", SLACK_URL.replace("https", "http"), "plain http is only for localhost"),
    ],
)
def test_a_target_with_a_bad_variable_is_left_out(app, monkeypatch, key, value, said):
    if value is not None:
        monkeypatch.setenv("ITS_VARIABLE", value)
    entry = {key: "ITS_VARIABLE"} | ({"webhook": URL} if key == "secret_env" else {})
    (app / "tipstaff.yaml").write_text(f"approvals:\n  via: queue\n  notify:\n    - {json.dumps(entry)}\n")
    notifier = notifier_of_file("tipstaff.yaml")
    ((place, text),) = notifier.problems
    assert not notifier
    assert place == "tipstaff.yaml:4"
    assert said in text and "ITS_VARIABLE" in text and HIDDEN not in text


def test_a_command_sends_to_the_targets_whose_variables_it_has(app, receive):
    receiver, store = receive(), MemoryStore()
    policy = {
        "approvals": {"notify": [{"slack_env": "NOT_SET_HERE"}, webhook(receiver)]},
        "classification": {"patterns": {"badge": r"B-\d{6}"}},
    }
    (app / "tipstaff.yaml").write_text(json.dumps(policy))
    with warnings.catch_warnings(action="error"):
        notifier = notifier_of_file(app / "tipstaff.yaml")
    notifier.announce(store, event(args={"note": "B-123456"}))
    finish_sending(store)
    assert receiver.events() == [("approval.requested", "r1", "waiting")]
    assert b"123456" not in receiver.posts[0].body
    assert len(list(store.entries("notified"))) == 1


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        "rules: [",
        "rulez: []",
        "[1]",
        "{approvals: {notify: [{slack_env: S}]}, classification: {patterns: {a: '('}}}",
    ],
)
def test_a_broken_policy_tells_nobody(app, monkeypatch, receive, text):
    monkeypatch.setenv("S", receive().url)
    if text is not None:
        (app / "tipstaff.yaml").write_text(text)
    assert not notifier_of_file("tipstaff.yaml")


def warned(policy):
    with warnings.catch_warnings(record=True, action="always") as caught:
        Governor.from_dict(policy).close()
    return [str(each.message) for each in caught if each.category is PolicyWarning]


@pytest.mark.parametrize("via", [[], ["terminal"]])
def test_notify_without_the_queue_is_warned_of(receive, via):
    assert warned({"approvals": {"via": via, "notify": [webhook(receive())]}}) == [
        "policy.approvals.notify: `notify` announces only queued requests, and `via` lacks `queue`; add it"
    ]


@pytest.mark.parametrize(
    ("via", "approvers", "is_warned"),
    [
        (["terminal", "framework"], {"group": "managers"}, True),
        (["terminal"], {"count": 2}, True),
        (["terminal"], {"count": 1}, False),
        (["terminal", "queue"], {"count": 2}, False),
        ([], {"count": 2}, False),
    ],
)
def test_approvers_that_no_way_in_via_can_meet_are_warned_of(via, approvers, is_warned):
    policy = {
        "rules": [{"ask": "refund", "approvers": approvers}],
        "budgets": {"refunds": {"tools": "refund", "max": 3, "over": "ask", "approvers": approvers}},
        "approvals": {"via": via},
    }
    places = [text.partition(":")[0] for text in warned(policy) if "add `queue`" in text]
    assert places == ["policy.rules[0].approvers", "policy.budgets.refunds.approvers"] * is_warned
