"""`.tipstaff/agents.yaml`: one machine's restrictions on top of the policy."""

import os
from hashlib import sha256

from tipstaff._call import Call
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


def watch_overlay(root: str) -> Watched[Overlay]:
    return Watched(os.path.join(root, NAME), NAME, _parse, if_absent=Overlay())


def _parse(content: bytes) -> Overlay:
    from tipstaff._files.yaml import parse_document

    return Overlay(parse_document(content, NAME), sha256(content).hexdigest()[:16])
