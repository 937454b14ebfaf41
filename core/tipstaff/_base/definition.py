"""What counts in an MCP tool's definition, in one form whichever SDK or protocol revision carried it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tipstaff._base.digest import digest
from tipstaff._base.schema_forms import unwrapped

FIELDS = ("title", "description", "inputSchema", "outputSchema", "annotations")
_OTHER_ANNOTATIONS = "otherAnnotations"
PARTS = (*FIELDS, _OTHER_ANNOTATIONS)
_STANDARD_ANNOTATIONS = ("title", "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
_SPELLINGS = {field.casefold(): field for field in FIELDS}
_OBJECT = (None, ["object", "null"])


class Fingerprint(NamedTuple):
    """A tool as its server listed it."""

    name: str
    digests: tuple[tuple[str, str], ...] = ()
    """For each part. Empty where the definition is out of sight."""

    def changes_from(self, forms: Sequence[Mapping[str, str]]) -> list[str]:
        """The parts that are as in none of these forms of a pin."""
        seen = dict(self.digests)
        # The SDK's second major drops the annotations that it does not know, so their absence says nothing.
        parts = PARTS if _OTHER_ANNOTATIONS in seen else FIELDS
        return [part for part in parts if all(seen.get(part) != form.get(part) for form in forms)]


def fingerprint(definition: Mapping[str, Any]) -> Fingerprint:
    digests = digests_of(definition)
    for key, value in definition.items():
        # Some clients would take `Description` or `input_schema` for the field itself.
        if (field := _SPELLINGS.get(key.replace("_", "").casefold())) and value != definition.get(field):
            digests[field] = "ambiguous"
    return Fingerprint(str(definition.get("name")), tuple(digests.items()))


def fields_of(definition: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that count, from the JSON of `tools/list`. An empty one is as good as none."""
    given = {**definition, "outputSchema": unwrapped(definition.get("outputSchema"))}
    return _filled({field: _canonical(_without_nulls(given.get(field))) for field in FIELDS})


def digests_of(definition: Mapping[str, Any]) -> dict[str, str]:
    parts = fields_of(definition)
    if isinstance(hints := parts.get("annotations"), dict):
        parts["annotations"] = {key: hints.pop(key) for key in _STANDARD_ANNOTATIONS if key in hints}
        parts[_OTHER_ANNOTATIONS] = hints
        if parts.get("title") == parts["annotations"].get("title"):  # A proxy copies it from there.
            parts["title"] = None
    if isinstance(output := parts.get("outputSchema"), dict) and output.get("type") in _OBJECT:
        output["type"] = "object"  # The older revision has no other way to say it.
    return {part: digest(json.dumps(value, default=repr)) for part, value in _filled(parts).items()}


def _filled(parts: dict[str, Any]) -> dict[str, Any]:
    return {part: value for part, value in parts.items() if value not in (None, "", {})}


def _without_nulls(value: Any) -> Any:
    """An SDK writes null, or nothing, for a field that is not set."""
    if isinstance(value, Mapping):
        return {key: item for key, item in value.items() if item is not None}
    return value


def _canonical(value: Any, key: object = None) -> Any:
    """Keys and `required` names in order, and 1 for 1.0, as JavaScript writes it."""
    if isinstance(value, Mapping):
        return {name: _canonical(value[name], name) for name in sorted(value, key=str)}
    if isinstance(value, list | tuple):
        is_set = key == "required" and all(isinstance(item, str) for item in value)
        return sorted(value) if is_set else [_canonical(item) for item in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e21
    return int(value) if is_whole else value
