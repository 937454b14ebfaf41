import json
from importlib.resources import files
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.support.cli_run import tipstaff
from tipstaff._cli import _MODULES
from tipstaff._files.yaml import load_document, parse_document
from tipstaff._review.editor_schema import _OPERATORS
from tipstaff._rules.checks import OPERATORS

ROOT = Path(__file__).parents[2]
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
        files("tipstaff._policy").joinpath("starter.yaml").read_text(),
        "rules:\nagents:\n  bot:\nspin:\n",
    ],
    ids=["every key", "starter", "empty sections"],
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
    ],
)
def test_it_refuses_a_mistake(text):
    assert not is_valid(text)


def test_each_pre_commit_hook_runs_a_real_command():
    hooks = load_document(ROOT / ".pre-commit-hooks.yaml").data
    assert [hook["entry"].split()[1] in _MODULES for hook in hooks] == [True, True]
