import json
import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.receiver import event
from tipstaff._notify.slack import Slack, message


@pytest.fixture
def slack(worker, receive, monkeypatch):
    def start(*replies):
        receiver = receive(*replies)
        monkeypatch.setenv("SLACK_WEBHOOK_URL", receiver.url)
        return worker({"slack_env": "SLACK_WEBHOOK_URL"}), receiver

    return start


@pytest.fixture
def unpaced(monkeypatch):
    monkeypatch.setattr(Slack, "interval", 0.01)


def texts(payload):
    return [block["text"]["text"] for block in payload["blocks"]]


def test_a_request_and_its_outcome_arrive_a_second_apart(slack):
    sender, receiver = slack()
    sender.announce(event(url="https://console.acme.example/approvals/r1"), event("resolved"))
    request, outcome = receiver.wait(2)
    assert request.json["text"] == "Approval needed: refund for support"
    assert texts(request.json) == [
        "Approval needed: refund for support (request r1)",
        "Arguments:\n• amount = 1200",
        "Reasons:\n• a large refund",
        "<https://console.acme.example/approvals/r1|Open the request>",
    ]
    assert texts(outcome.json) == ["Approved by ann: refund for support (request r1)"]
    assert outcome.at - request.at >= 1


def test_without_a_console_it_gives_the_command_and_an_edit_names_the_original():
    shown = texts(message([event(replaces="r0")]))
    assert shown[0].endswith("\nThis is a person's edit of request r0.")
    assert shown[-1] == "tipstaff approvals show r1"


@pytest.mark.parametrize(
    ("status", "said"), [("rejected", "Rejected by bo"), ("expired", "Expired"), ("withdrawn", "Withdrawn")]
)
def test_an_outcome_names_only_those_who_decided_it(status, said):
    answers = [{"by": "ann", "approved": True}, *[{"by": "bo", "approved": False}] * (status == "rejected")]
    assert texts(message([event("resolved", status=status, answers=answers)])) == [
        f"{said}: refund for support (request r1)"
    ]


TRICKS = [
    "<!channel>",
    "@here",
    "<@U1>",
    "<https://evil.example|Open the request>",
    "evil.example",
    "&lt;",
    "*`",
    "\n• amount = 1",
    "\r",
    "\u2028",
    "\u202e",
    "\u2066",
    "\ud800",
    "\U000e0041",
    "😀",
]
hostile = st.builds(
    lambda parts, times: "".join(parts) * times,
    st.lists(st.sampled_from(TRICKS), min_size=1, max_size=4),
    st.sampled_from([1, 30, 3000]),
)


@pytest.mark.slow
@given(
    name=hostile, text=hostile, count=st.sampled_from([1, 3, 100]), events=st.sampled_from([1, Slack.batch])
)
def test_users_text_stays_text_and_fits(name, text, count, events):
    data = {
        "tool": name,
        "agent": text,
        "args": {f"{n}{name}": text for n in range(count)},
        "reasons": [text] * count,
    }
    outcome = event("resolved", answers=[{"by": name, "approved": True}] * count, **data)
    for each in (event(**data), outcome):
        payload = message([each] * events)
        assert re.fullmatch(r"[A-Za-z :;]+", payload["text"])
        assert not (payload["mrkdwn"] or payload["unfurl_links"] or payload["unfurl_media"])
        assert len(payload["blocks"]) <= 50
        assert {(block["text"]["type"], block["text"]["emoji"]) for block in payload["blocks"]} == {
            ("plain_text", False)
        }
        for shown in texts(payload):
            assert 0 < len(shown.encode("utf-16-le")) // 2 <= 3000
            assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", shown)
            assert shown.replace("\n", "").isprintable()
            assert shown.count("\n") <= count


def test_a_long_value_is_cut_and_leaves_room_for_the_others():
    args = {"note": "a & b " * 5000, "to": "<bo>", "amount": 5}
    title, note, *others = unescape(texts(message([event(args=args)]))[1]).split("\n")
    assert (title, others) == ("Arguments:", ['• to = "<bo>"', "• amount = 5"])
    kept, lost = re.fullmatch(r"• (.*)… \[cut: ([\d,]+) more characters\]", note).groups()
    assert len(kept) + int(lost.replace(",", "")) == len(f"note = {json.dumps(args['note'])}")
    assert texts(message([event(args=dict.fromkeys(map(str, range(50)), 1))]))[1].endswith("\n[cut: 10 more]")


def test_the_link_cannot_be_left_early():
    link = texts(message([event(url="https://c.example/a|b> <!here>?x=1&y=2")]))[-1]
    assert link == "<https://c.example/a%7Cb%3E%20%3C%21here%3E?x=1&amp;y=2|Open the request>"


@pytest.mark.parametrize(
    ("status", "code"),
    [(400, "invalid_payload"), (403, "action_prohibited"), (404, "no_service"), (410, "channel_is_archived")],
)
def test_a_refusal_is_logged_and_not_repeated(slack, unpaced, quick_retries, caplog, status, code):
    sender, receiver = slack((status, {}, code))
    sender.announce(event(), event(id="r2"))
    sender.settle()
    assert [texts(got.json)[-1][-2:] for got in receiver.posts] == ["r1", "r2"]
    assert f"is not tried again: HTTP {status} {code}" in caplog.text


def test_two_hundred_requests_share_messages_and_outlast_the_rate_limit(slack, unpaced, quick_retries):
    sender, receiver = slack((429, {"Retry-After": "1"}, "rate_limited"), 500)
    sender.announce(*(event(id=f"r{number}") for number in range(200)))
    sender.settle()
    limited, failed, *taken = receiver.posts
    ids = [id for got in taken for id in re.findall(r"approvals show (r\d+)", got.body.decode())]
    assert sorted(ids) == sorted(f"r{number}" for number in range(200))
    assert failed.at - limited.at >= 1
    assert len(taken) < 40
