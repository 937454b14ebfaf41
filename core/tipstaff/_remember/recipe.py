"""What one name under `remember` keeps, and which tools feed it."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import NamedTuple

from tipstaff._base.digest import digest
from tipstaff._reading.tool import Tool
from tipstaff._rules.index import RuleIndex
from tipstaff._rules.rule import CompiledRule


class Recipe(NamedTuple):
    name: str
    tools: Sequence[str]
    key: str
    fields: Sequence[str] | None
    within: float | None

    @property
    def digest(self) -> str:
        """Records that were kept under other settings would mislead a rule."""
        tools = sorted(map(str.casefold, self.tools))
        return digest(repr((tools, self.key, self.fields and sorted(self.fields))))[:12]


class Recipes(dict[str, Recipe]):
    def __init__(self, recipes: Mapping[Recipe, Sequence[CompiledRule]]) -> None:
        """Each comes with its `from`, compiled as allows."""
        super().__init__((recipe.name, recipe) for recipe in recipes)
        self.sources = {rule: recipe for recipe, rules in recipes.items() for rule in rules}
        self._index = RuleIndex(self.sources)

    def fed_by(self, tool: Tool) -> tuple[Recipe, ...]:
        named = self._index.naming(tool.name, tool.agent, tool.aliases).allows
        return tuple(dict.fromkeys(self.sources[rule] for rule in named))


def key_digest(key: object) -> str | None:
    """The same for 7, 7.0 and "7". None for what is no key."""
    if type(key) is float and isfinite(key):
        key = int(key) if key.is_integer() else repr(key)
    if type(key) is int and key.bit_length() < 1000:
        key = str(key)
    return digest(key) if type(key) is str else None
