"""Skills and plugins: the lists of tools that they declare."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from tipstaff._errors import PolicyError, suggestion
from tipstaff._files.document import Document, Key
from tipstaff._files.watched import Watched
from tipstaff._policy.compiling import Compiler
from tipstaff._rules.index import RuleIndex
from tipstaff._rules.rule import CompiledRule

if TYPE_CHECKING:
    from tipstaff._policy.settings import PluginSettings, SkillSettings, ToolList


class SkillLists(NamedTuple):
    allowed: RuleIndex | None
    denied: RuleIndex | None


SkillFile = Watched[SkillLists]


@dataclass(eq=False)
class Skill:
    name: str
    listed: RuleIndex | None = None
    file: SkillFile | None = None
    bounds: list[RuleIndex] = field(default_factory=list)
    """The `allowed_tools` of each plugin that has this skill."""

    def tools(self) -> RuleIndex | None:
        """What the skill declares just now. None where neither it nor its plugin says."""
        own = self.file.current().allowed if self.file else self.listed
        return own or next(iter(self.bounds), None)

    def denied(self) -> RuleIndex | None:
        return self.file.current().denied if self.file else None


@dataclass(frozen=True, eq=False)
class Plugin:
    name: str
    source: str
    allowed: RuleIndex | None
    skills: tuple[Skill, ...]
    autonomy: str | None


def compile_skill(
    name: str, settings: SkillSettings, compiler: Compiler, root: str, files: Mapping[str, SkillFile]
) -> Skill:
    """`files` are already watched, so that one broken skill cannot hold up an edit to the policy."""
    if settings.path is None:
        return Skill(name, listed=_tool_list(settings, compiler, "skills", name))
    shown = os.path.normpath(settings.path)
    if not shown.lower().endswith(".md"):
        shown = os.path.join(shown, _skill_file_name(os.path.join(root, os.path.expanduser(shown))))
    path = os.path.join(root, os.path.expanduser(shown))
    if path not in files and not os.path.isfile(path):
        raise compiler.document.error(("skills", name), f"the skill {name!r} has no file {shown}")
    return Skill(name, file=files.get(path) or Watched(path, shown, partial(_parse, shown)))


def _skill_file_name(folder: str) -> str:
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return next((name for name in names if name.lower() == "skill.md"), "SKILL.md")


def _parse(name: str, content: bytes) -> SkillLists:
    from tipstaff._policy.skill_file import Found, read_allowed_tools, read_disallowed_tools

    def compiled(verdict: str, found: Found) -> RuleIndex | None:
        if found is None:
            return None
        entries, source = found[0], f"{name}:{found[1]}"
        try:
            return RuleIndex([CompiledRule(verdict, entry, source=source, immune=True) for entry in entries])
        except ValueError as error:
            raise PolicyError(f"{source}: {error}") from None

    allowed, denied = read_allowed_tools(content, name), read_disallowed_tools(content, name)
    return SkillLists(compiled("allow", allowed), compiled("deny", denied))


def compile_plugin(
    name: str, settings: PluginSettings, compiler: Compiler, skills: Mapping[str, Skill]
) -> Plugin:
    allowed = _tool_list(settings, compiler, "plugins", name)
    own = named_skills(settings.skills, skills, compiler.document, "plugins", name)
    if allowed is not None:
        for skill in own:
            skill.bounds.append(allowed)
    return Plugin(name, compiler.document.place("plugins", name), allowed, own, settings.autonomy)


def named_skills(
    names: list[str], skills: Mapping[str, Skill], document: Document, *keys: Key
) -> tuple[Skill, ...]:
    for name in names:
        if name not in skills:
            hint = suggestion(name, skills) or "; add it under 'skills'"
            raise document.error((*keys, "skills"), f"unknown skill {name!r}{hint}")
    return tuple(skills[name] for name in names)


def _tool_list(settings: ToolList, compiler: Compiler, *keys: Key) -> RuleIndex | None:
    if settings.allowed_tools is None:
        return None
    return RuleIndex(compiler.listed("allow", settings.allowed_tools, *keys, "allowed_tools"))
