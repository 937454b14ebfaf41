"""Building blocks for the pydantic models of files that people write. Import it only to load one."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, model_validator


class Section(BaseModel):
    """A mapping whose keys are all known. An empty section or list (`rules:`) is the same as none."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, value: Any) -> Any:
        if value is None:
            return {}
        if isinstance(value, dict) and None in value.values():
            fields = cls.model_fields
            # Only fields that default to an empty collection or section: elsewhere null means something.
            return {
                key: item
                for key, item in value.items()
                if item is not None or key not in fields or fields[key].default_factory is None
            }
        return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else list(value) if isinstance(value, tuple) else value


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Names = Annotated[list[Text], BeforeValidator(_as_list, json_schema_input_type=list[Text] | Text)]
"""A list of names, where one name may stand alone."""

Keyword = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
"""Annotates a `Literal` of words so that letter case does not matter."""
