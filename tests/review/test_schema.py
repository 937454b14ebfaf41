import json
from importlib.resources import files
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.support.cli_run import tipstaff
from tipstaff import Governor, PolicyError
from tipstaff._cli import _MODULES
from tipstaff._files.yaml import load_document, parse_document
from tipstaff._review.editor_schema import _OPERATORS
from tipstaff._rules.checks import OPERATORS

ROOT = Path(__file__).parents[2]
PRESETS = ("starter", "read-only", "coding")
SHIPPED = ROOT / "tipstaff.schema.json"


def is_valid(text):
    return Draft202012Validator(json.loads(SHIPPED.read_text())).is_valid(parse_document(text, "t").data)


def test_the_shipped_schema_is_current():
    assert tipstaff("schema").out == SHIPPED.read_text(), "run `tipstaff schema > tipstaff.schema.json`"
    Draft202012Validator.check_schema(json.loads(SHIPPED.read_text()))
    assert set(_OPERATORS) == {*OPERATORS, "optional"}


@pytest.mark.parametrize(
    "text",
    [
        Path(__file__).with_name("every_key.yaml").read_text(),
        *(files("tipstaff._policy").joinpath(f"presets/{name}.yaml").read_text() for name in PRESETS),
        "rules:\nagents:\n  bot:\nspin:\n",
    ],
    ids=["every key", *PRESETS, "empty sections"],
)
def test_it_accepts_a_policy(text):
    assert is_valid(text)


@pytest.mark.parametrize(
    "text",
    [
        "rulez: []",
        "mode: watch",
        "rules: [{reason: why}]",
        "rules: [{allow: a, deny: b}]",
        "rules: [{allow: a, when: {n: {above: 5}}}]",
        "tools: {a: {returns: maybe}}",
        "rules: [{allow: a, approvers: {count: 2}}]",
        "rules: [{ask: a, approvers: {}}]",
        "approvals: {notify: [{webhook: 'https://a.example'}]}",
        "approvals: {notify: [{slack_env: A, secret_env: B}]}",
    ],
)
def test_it_refuses_a_mistake(text):
    assert not is_valid(text)


@pytest.mark.parametrize(
    "text",
    [
        "rules: [{allow: a, if_: 'true'}]",
        "rules: [{allow: a, if: ' '}]",
        "rules: [{allow: a, unless: }]",
        "rules: [{allow: a, unless: [args.a]}]",
        "rules: [{deny: a, only: {}}]",
        "rules: [{allow: a, only: }]",
        "rules: [{allow: a, only: {runs: x}}]",
        "remember: {r: }",
        "remember: {r: {from: a}}",
        "remember: {r: {from: [], key: args.id}}",
        "remember: {r: {tools: a, key: args.id}}",
        "remember: {r: {from: a, key: id}}",
        "remember: {r: {from: a, key: args.id, within: 10}}",
        "budgets: {b: }",
        "budgets: {b: {tools: a}}",
        "budgets: {b: {tools: a, max: -1}}",
        "budgets: {b: {tools: a, max: 1, per: customer}}",
        "budgets: {b: {tools: a, max: 1, per: [agent, args.]}}",
        "budgets: {b: {tools: a, max: 1, within: 1M}}",
        "budgets: {b: {tools: a, max: 1, over: allow}}",
        "budgets: {b: {tools: a, max: 1, when: {n: {above: 5}}}}",
    ],
)
def test_it_and_the_loader_refuse_a_wrong_expression_record_or_budget(text):
    assert not is_valid(text)
    with pytest.raises(PolicyError):
        Governor.from_dict(parse_document(text, "t").data)


def test_the_sample_has_every_key_of_the_policy_its_records_and_its_budgets():
    sample = load_document(Path(__file__).with_name("every_key.yaml")).data
    schema = json.loads(SHIPPED.read_text())
    assert sample.keys() == schema["properties"].keys()
    for key, section in (("remember", "RememberSettings"), ("budgets", "BudgetSettings")):
        assert set().union(*sample[key].values()) == schema["$defs"][section]["properties"].keys()


def test_each_pre_commit_hook_runs_a_real_command():
    hooks = load_document(ROOT / ".pre-commit-hooks.yaml").data
    assert [hook["entry"].split()[1] in _MODULES for hook in hooks] == [True, True]
