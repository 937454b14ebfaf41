"""`.tipstaff/agents.yaml`: one machine's restrictions on top of the policy."""

import os
from functools import partial
from hashlib import sha256

from tipstaff._base.worktrees import in_main_checkout
from tipstaff._call import Call
from tipstaff._errors import announce
from tipstaff._files.document import Document
from tipstaff._files.watched import Watched
from tipstaff._policy.compiling import Compiler
from tipstaff._rules.hook import hookimpl
from tipstaff._rules.index import RuleIndex

NAME = os.path.join(".tipstaff", "agents.yaml")


class Overlay:
    def __init__(self, document: Document | None = None, digest: str = "") -> None:
        self.digest = digest
        self.disabled: dict[str, str] = {}
        """The place that switches each agent off. Here `*` is every agent."""
        self._indexes: tuple[RuleIndex, ...] = ()
        if document is not None:
            from tipstaff._policy.settings import OverlaySettings

            settings, compiler = document.validate(OverlaySettings), Compiler(document)
            rules = list(compiler.global_lists(settings))
            for name, limits in settings.agents.items():
                rules += compiler.agent_lists(name, limits)
                if not limits.enabled:
                    self.disabled[name] = document.place("agents", name, "enabled")
            self._indexes = (RuleIndex(rules),)

    @hookimpl
    def tipstaff_rules(self, call: Call) -> tuple[RuleIndex, ...]:
        return self._indexes


class _Both:
    """A worktree's own overlay and its project's. Each only restricts, so they add up."""

    def __init__(self, own: Watched[Overlay], main: Watched[Overlay]) -> None:
        self.own, self.main = own, main

    @property
    def problem(self) -> str | None:
        return self.own.problem or self.main.problem

    def current(self) -> Overlay:
        own, main = self.own.current(), self.main.current()
        both = Overlay(digest=own.digest + main.digest)
        both.disabled, both._indexes = own.disabled | main.disabled, own._indexes + main._indexes
        return both


def watch_overlay(root: str) -> Watched[Overlay] | _Both:
    own, main = _watch(root, NAME), in_main_checkout(root)
    overlay = own if main == root else _Both(own, _watch(main, os.path.join(main, NAME)))
    if problem := empty_overlay(overlay):
        announce(problem)
    return overlay


def empty_overlay(overlay: Watched[Overlay] | _Both) -> str | None:
    """What to say of an overlay that was there and empty from the start. A failed rewrite leaves it so."""
    for file in (overlay.own, overlay.main) if isinstance(overlay, _Both) else (overlay,):
        if file.is_empty and not file.is_absent:
            return f"{file.path}: the overlay is empty, so it denies nothing; delete it if that is meant"
    return None


def _watch(root: str, name: str) -> Watched[Overlay]:
    return Watched(os.path.join(root, NAME), name, partial(_parse, name), if_absent=Overlay())


def _parse(name: str, content: bytes) -> Overlay:
    from tipstaff._files.yaml import parse_document

    return Overlay(parse_document(content, name), sha256(content).hexdigest()[:16])
