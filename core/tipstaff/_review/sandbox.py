"""The real engine, cut off from the user's state, from audit sinks and from this machine's settings."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from tipstaff._approvals.request import Answer
from tipstaff._audit.record import Record
from tipstaff._decision import Decision, ToolDenied
from tipstaff._engine import drivers, refusals
from tipstaff._engine.consent import quorum_for
from tipstaff._engine.engine import Engine
from tipstaff._engine.judgement import Judgement, judge
from tipstaff._engine.life import Attempt
from tipstaff._files.above import no_such_policy
from tipstaff._files.document import Document
from tipstaff._files.yaml import load_document
from tipstaff._org.opening import open_source
from tipstaff._org.settings import OrgSettings
from tipstaff._org.source import OrgSource
from tipstaff._permission.case import Case
from tipstaff._permission.requester import requester_of
from tipstaff._policy.lock import watch_lock
from tipstaff._policy.overlay import watch_overlay
from tipstaff._policy.policy import Policy
from tipstaff._reading.tool import Tool
from tipstaff._rules.index import RuleIndex
from tipstaff._rules.rule import CompiledRule
from tipstaff._state.memory import MemoryStore
from tipstaff._state.opening import policy_root


def read_policy(path: Path) -> Document:
    if not path.expanduser().exists():
        raise no_such_policy(path)
    return load_document(path.expanduser())


class Sandbox(Engine):
    """`alone` leaves out the org, the providers and the lock too, so that only the file speaks."""

    is_sandbox = True

    def __init__(
        self,
        document: Document,
        root: str,
        *,
        alone: bool = False,
        overlay: bool = False,
        file: str | None = None,
    ) -> None:
        """`file` is where the policy stands, or would. No tool may write it."""
        self._alone, own_file = alone, os.path.abspath(file or document.name)
        super().__init__(document, root, MemoryStore(), None, None if alone else (), [own_file])
        if not overlay:
            self.overlay = watch_overlay(os.devnull)  # No file can lie there.
        if alone:
            self.lock = watch_lock(os.devnull)

    @classmethod
    def open(cls, path: Path, *, alone: bool = False, overlay: bool = False) -> Self:
        return cls(read_policy(path), policy_root(path), alone=alone, overlay=overlay)

    def indexes(self) -> list[RuleIndex]:
        """The file's rules, apart from the lists by which skills and plugins declare tools."""
        policy = self.policy
        agents = [*policy.agents.values(), policy.agent_or_unlisted("")]
        overrides = [index for _, indexes in policy._tiers.values() for index in indexes]
        return list(dict.fromkeys([*(index for agent in agents for index in agent.indexes), *overrides]))

    def rules(self) -> list[CompiledRule]:
        return [rule for index in self.indexes() for rule in index.rules]

    def weigh(
        self, tool: Tool, args: Mapping[str, Any], session: str = "", context: Mapping[str, Any] | None = None
    ) -> tuple[Decision, Judgement | None]:
        """As `Governor.check`, with the judgement too unless the call ended in an error."""
        return self._weighed(tool, lambda: self.judge(tool, args, session, context=context))

    def reweigh(self, case: Case) -> tuple[Decision, Judgement | None]:
        """As `weigh`, for a case in which some facts are supposed."""
        return self._weighed(case.tool, lambda: judge(case))

    def _weighed(self, tool: Tool, judging: Callable[[], Judgement]) -> tuple[Decision, Judgement | None]:
        try:
            judgement = judging()
        except Exception as error:
            return refusals.fault(tool.name, error, self.policy).decision, None
        return judgement.decision(), judgement

    def rehearse(
        self, tool: Tool, args: Mapping[str, Any], session: str, result: object, *, approve: bool
    ) -> tuple[bool, object]:
        """Take a call through its whole life, with `result` standing in for the tool.

        `approve` stands for the right people saying yes. Says whether the tool would have run, and
        what the model would have been told.
        """
        ran = False

        def stand_in(args: object) -> object:
            nonlocal ran
            ran = True
            return result

        self.approver = lambda request: approve and _approvals_for(self.judge(tool, args, session))
        try:
            told = drivers.call(Attempt(self, tool, args, session), stand_in)
        except ToolDenied as refusal:
            told = str(refusal)
        return ran, told

    def publish(self, record: Record) -> None:
        """Sinks never hear of a rehearsal."""

    def _warn_about(self, policy: Policy) -> None:
        """`lint` reports these, and of the real policy."""

    def _open_org(self, settings: OrgSettings | None) -> OrgSource | None:
        if self._alone or settings is None:
            return None
        return open_source(settings.model_copy(update={"report": False}), self.root, self.store)


def _approvals_for(judgement: Judgement) -> list[Answer]:
    """A yes from enough people of the right groups, none of whom is the requester."""
    needs = quorum_for(judgement).needs
    groups, requester = [need.group for need in needs if need.group], requester_of(judgement.case)
    count = max((need.number for need in needs), default=1)
    return [Answer(True, by=f"colleague {n + 1} of {requester}", groups=groups) for n in range(count)]
