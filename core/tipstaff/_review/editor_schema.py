"""The policy's JSON Schema, for editors."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from tipstaff._policy.settings import VERDICTS, PolicySettings
from tipstaff._rules.checks import SQL_KINDS
from tipstaff._rules.values import COMPARISONS

_SCALAR = {"type": ["string", "number", "boolean"]}
_SCALARS = {"type": "array", "items": _SCALAR, "minItems": 1}
_TEST = {"$ref": "#/$defs/Test"}
_DOTTED = r"(\.[^.]+)+"


def _text_with(pattern: str) -> dict[str, Any]:
    return {"type": "string", "pattern": pattern}


def _one_or_more(one: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [one, {"type": "array", "items": one, "minItems": 1}]}


_OPERATORS = {
    "eq": _SCALAR,
    "in": _one_or_more(_SCALAR),
    **dict.fromkeys(("glob", "regex", "path", "host", "command"), _one_or_more({"type": "string"})),
    **dict.fromkeys(COMPARISONS, {"type": ["number", "string"]}),  # noqa: RUF024
    "sql": _one_or_more({"enum": list(SQL_KINDS)}),
    "not": _TEST,
    "optional": {"type": "boolean"},
}


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        """An empty section or list is the same as none."""
        generated = super().model_schema(schema)
        generated["type"] = ["object", "null"]
        for name, field in schema["cls"].model_fields.items():
            if field.default_factory is not None:
                given = generated["properties"][field.alias or name]
                described = {"description": given.pop("description")} if "description" in given else {}
                options = given.get("anyOf", [given])
                generated["properties"][field.alias or name] = {
                    "anyOf": [*options, {"type": "null"}],
                    **described,
                }
        return generated


def policy_schema() -> str:
    schema = PolicySettings.model_json_schema(schema_generator=_ForEditors)
    operators = {
        "type": "object",
        "properties": _OPERATORS,
        "additionalProperties": False,
        "minProperties": 1,
    }
    schema["$defs"]["Test"] = {"anyOf": [_SCALAR, _SCALARS, operators]}
    rule = schema["$defs"]["RuleSettings"]
    rule["type"], rule["oneOf"] = "object", [{"required": [verdict]} for verdict in VERDICTS]
    for key in ("when", "context"):
        rule["properties"][key] = {"type": "object", "additionalProperties": _TEST}
    for key in ("if", "unless"):
        rule["properties"][key] = _text_with(r"\S")
    rule["properties"]["only"] = {"$ref": "#/$defs/OnlySettings"}
    rule["dependentRequired"], schema["$defs"]["OnlySettings"]["type"] = {"only": ["allow"]}, "object"
    budget, recipe = schema["$defs"]["BudgetSettings"], schema["$defs"]["RememberSettings"]
    budget["type"] = recipe["type"] = "object"
    budget["properties"]["when"] = rule["properties"]["when"]
    budget["properties"]["per"] |= _one_or_more(_text_with(rf"^(session|agent|all|(context|args){_DOTTED})$"))
    recipe["properties"]["key"] = _text_with(rf"^(result|args){_DOTTED}$")
    rule["dependentRequired"]["approvers"] = ["ask"]
    rule["properties"]["approvers"] = budget["properties"]["approvers"] = {"$ref": "#/$defs/ApproverSettings"}
    schema["$defs"]["ApproverSettings"] |= {"type": "object", "minProperties": 1}
    targets = [
        {"required": keys, "maxProperties": len(keys)} for keys in (["webhook", "secret_env"], ["slack_env"])
    ]
    schema["$defs"]["NotifySettings"] |= {"type": "object", "oneOf": targets}
    schema |= {"$schema": GenerateJsonSchema.schema_dialect, "title": "Tipstaff policy"}
    return json.dumps(schema, indent=1, sort_keys=True) + "\n"
