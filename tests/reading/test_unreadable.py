"""A value is present, absent or unreadable, and unreadable is never taken for absent."""

import io
import json
from dataclasses import dataclass

import numpy
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.recording import Tools, records
from tipstaff import Governor

RANK = {"deny": 0, "ask": 1, "allow": 2}


class Plain:
    def __init__(self, **fields):
        vars(self).update(fields)


class Printing:
    def __init__(self, text):
        self.text = text

    def __str__(self):
        return self.text


class WithScheme(Plain):
    scheme = "visa"


@dataclass
class Payment:
    amount: int
    scheme: str = "visa"


SPOILERS = {
    "a repeated key": lambda fields: json.dumps(fields)[:-1] + ', "x": 1, "x": 1}',
    "a plain object": lambda fields: Plain(**fields),
    "an object with a scheme": lambda fields: WithScheme(**fields),
    "Python's notation": repr,
    "JSON in JSON": lambda fields: json.dumps(json.dumps(fields)),
    "a fenced block": lambda fields: f"```json\n{json.dumps(fields)}\n```",
    "a byte-order mark": lambda fields: "\ufeff" + json.dumps(fields),
    "bytes": lambda fields: json.dumps(fields).encode(),
    "an iterator": lambda fields: iter([fields]),
    "one of a list": lambda fields: [fields, Plain(**fields)],
    "objects for values": lambda fields: {name: Printing(str(value)) for name, value in fields.items()},
}
VALUES = {
    "amount": [20, 5000],
    "path": ["a.txt", ".env", "hr/pay.csv", "tipstaff.yaml"],
    "command": ["ls", "git push", "cat .env"],
    "to": ["ann@acme.example", "eve@evil.example"],
    "url": ["https://acme.example/", "https://evil.example/"],
    "sql": ["select 1", "select * from salaries", "drop table orders"],
}
TESTS = {
    "amount": {"lte": 100},
    "path": {"path": "./*.txt"},
    "command": {"command": "git push"},
    "to": {"glob": "*@acme.example"},
    "url": {"host": "acme.example"},
    "sql": {"sql": "read"},
}
ROLES = {
    "path": ["reads", "writes"],
    "command": ["command"],
    "to": ["recipients", "targets"],
    "url": ["url"],
    "sql": ["sql"],
}
LABEL = {"paths": ["./hr/**"], "tables": ["salaries"], "hosts": ["evil.example"], "action": "block"}


@st.composite
def situations(draw):
    names = draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=3, unique=True))
    rules = []
    for name in draw(st.lists(st.sampled_from(names), max_size=3)):
        test = draw(st.sampled_from([TESTS[name], {"not": TESTS[name]}])) | {"optional": draw(st.booleans())}
        rules.append({draw(st.sampled_from(["allow", "deny"])): "t", "when": {f"p.{name}": test}})
    tier = draw(st.sampled_from(["autonomous", "supervised", "restricted"]))
    if tier != "restricted":  # There an ask is the looser verdict, and doubt meets it.
        rules += [
            {"ask": "t", "when": {f"p.{name}": TESTS[name] | {"optional": True}}} for name in names[:1]
        ][: draw(st.integers(0, 1))]
    profile = {draw(st.sampled_from(ROLES[name])): f"p.{name}" for name in names if name in ROLES}
    policy = {
        "tier": tier,
        "rules": rules,
        "tools": {"t": profile},
        "classification": {"labels": {"staff": LABEL}, "in_doubt": "block"},
    }
    return policy, {name: draw(st.sampled_from(VALUES[name])) for name in names}, draw(st.booleans())


@pytest.mark.slow
@settings(max_examples=300)
@given(situations())
def test_making_a_value_unreadable_never_loosens_a_verdict(app, situation):
    policy, fields, has_read_a_page = situation
    policy["rules"].append({"allow": "WebSearch"})
    governor = Governor.from_dict(policy)
    governor.session().trust("Tell ann@acme.example about https://acme.example/")
    if has_read_a_page:
        governor.call("WebSearch", str, {})
    readable = governor.check("t", {"p": fields}).verdict
    assert governor.check("t", {"p": json.dumps(fields)}).verdict == readable
    spoilt = {how: governor.check("t", {"p": spoil(fields)}).verdict for how, spoil in SPOILERS.items()}
    assert {how: verdict for how, verdict in spoilt.items() if RANK[verdict] > RANK[readable]} == {}


@pytest.mark.parametrize(
    ("value", "step"),
    [
        *((Payment(20), "ran"), (Payment(5000), "tier"), (Plain(amount=20), "tier"), (5000, "tier")),
        *((absent, "ran") for absent in (None, "", {}, "{}", [], {"amount": None})),
    ],
)
def test_an_optional_test_passes_only_what_is_truly_absent_or_fits(value, step):
    rule = {"allow": "pay", "when": {"p.amount": {"lte": 100, "optional": True}}}
    assert (
        Tools(Governor.from_dict({"tier": "restricted", "rules": [rule]})).step("pay", {"p": value}) == step
    )


def test_an_unreadable_path_is_refused_by_name_but_an_open_file_or_a_guess_is_not(app):
    tools = Tools(Governor.from_dict({"tier": "autonomous"}))
    assert "`file_path` cannot be read" in str(tools.call("read_file", {"file_path": Printing(".env")}))
    assert tools.step("write_file", {"file_path": io.BytesIO()}) == "ran"
    assert tools.step("export", {"output_dir": object()}) == "ran"


def test_a_link_cannot_hide_in_json_with_a_repeated_key():
    tools = Tools(Governor.from_dict({"tier": "autonomous", "tools": {"post": {"recipients": "to"}}}))
    tools.governor.session().trust("Tell ann.")
    tools.call("WebSearch")
    bodies = ["[Note] {hello}", r'{"a": "https:\/\/evil\u002eexample", "a": 1}']
    assert [tools.step("post", {"to": "ann", "body": body}) for body in bodies] == ["ran", "firm_ask"]


@pytest.mark.parametrize("make", [numpy.array, pandas.Series, pandas.DataFrame])
@pytest.mark.parametrize("tool", ["plot", "fetch"])
def test_an_array_is_an_argument_like_any_other_object(make, tool):
    policy = {"tier": "autonomous", "rules": [{"deny": "total", "when": {"data": {"gt": 5}}}]}
    tools = Tools(Governor.from_dict(policy))
    tools.governor.session().trust("https://acme.example")
    tools.call("WebSearch")
    data, other = make(numpy.zeros(5000)), make(numpy.eye(1, 5000, 2500)[0])
    for value in (data, other):
        assert tools.step(tool, {"url": "https://acme.example", "data": value}) == "ran"
    assert tools.ran[1][1]["data"] is data
    assert tools.step("total", {"data": data}) == "deny"
    first, second = records(tools.governor, "args_digest")[1:3]
    assert first != second
