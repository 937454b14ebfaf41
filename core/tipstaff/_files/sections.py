"""Building blocks for the pydantic models of files that people write. Import it only to load one."""

from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, model_validator
from pydantic_core import PydanticCustomError

from tipstaff._errors import suggestion


class Section(BaseModel):
    """A mapping whose keys are all known. An empty section or list (`rules:`) is the same as none."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if value is None:
            return {}
        if not isinstance(value, dict):
            return value
        keys = _keys(cls)
        for key in value:
            if key not in keys:
                message = f"unknown key {key!r}{suggestion(key, keys) or '; expected ' + ', '.join(keys)}"
                raise PydanticCustomError("unknown_key", "{message}", {"message": message, "key": key})
        return {key: item for key, item in value.items() if item is not None or not keys[key]}


@cache
def _keys(section: type[Section]) -> dict[str, bool]:
    """Each key, and whether it defaults to an empty collection. Elsewhere null may mean something."""
    return {
        field.alias or name: field.default_factory is not None for name, field in section.model_fields.items()
    }


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else list(value) if isinstance(value, tuple) else value


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Names = Annotated[list[Text], BeforeValidator(_as_list, json_schema_input_type=list[Text] | Text)]
"""A list of names, where one name may stand alone."""

Keyword = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
"""Annotates a `Literal` of words so that letter case does not matter."""
