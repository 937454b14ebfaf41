"""Takes each test's calls through the engine, with a stand-in for every tool."""

import json
import time
from collections.abc import Iterator
from contextlib import chdir
from datetime import datetime
from itertools import count
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from tipstaff._budgets.overruns import SOURCE as BUDGET
from tipstaff._engine.judgement import Judgement
from tipstaff._engine.session import Session, set_context
from tipstaff._errors import PolicyError
from tipstaff._files.document import Key
from tipstaff._files.yaml import load_document
from tipstaff._review.sandbox import Sandbox
from tipstaff._review.testing.settings import Case, Step, Suite

_POLICY = "tipstaff.yaml"


class Failure(NamedTuple):
    source: str
    test: str
    text: str

    def __str__(self) -> str:
        return f"{self.source}: {self.test}: {self.text}"


class SuiteFile:
    def __init__(self, path: Path) -> None:
        self.path, self.document = path, load_document(path)
        self._suite = self.document.validate(Suite)
        self.cases = self._suite.tests

    @property
    def policy(self) -> Path:
        """The one that the file names, or else the nearest in its folder or above."""
        if self._suite.policy is not None:
            return self.path.parent / Path(self._suite.policy).expanduser()
        for folder in (*self.path.parents, *self.path.resolve().parents):
            if (folder / _POLICY).is_file():
                return folder / _POLICY
        raise PolicyError(f"{self.path}: there is no {_POLICY} beside it or above; name one with `policy:`")


class Runner:
    def __init__(self, policy: Path) -> None:
        self.sandbox = Sandbox.open(policy)
        self.judged: list[Judgement] = []
        self._matched: set[tuple[str, str]] = set()
        self._charged: set[str] = set()
        self._sessions = count()

    def unreached(self) -> list[tuple[str, str]]:
        """The place and text of each rule that no call matched, and of each budget that none fell under."""
        policy = self.sandbox.policy
        rules = [(rule.source, str(rule)) for rule in self.sandbox.rules()]
        idle = [name for name in policy.budgets if name not in self._charged]
        budgets = [(policy.document.place("budgets", name), BUDGET + name) for name in idle]
        return [rule for rule in rules if rule not in self._matched] + budgets

    def run(self, file: SuiteFile, number: int) -> Failure | None:
        """The first expectation that fails. What follows it would be judged in the wrong state."""
        case, sandbox = file.cases[number], self.sandbox
        for budget in sandbox.policy.budgets:
            sandbox.store.ledger.reset(budget, "test")
        steps: list[Step | Case] = [*case.calls] or [case]
        sessions: dict[str | None, Session] = {}
        # The clock moves only when it is told to, so a step can stand at the very edge of a window.
        now, last_call = _moved(time.time(), case.at), -inf
        sandbox.clock = lambda: now
        # Relative paths must mean the same wherever the tests are started.
        with chdir(sandbox.root):
            for place, step in enumerate(steps):
                keys: tuple[Key, ...] = ("tests", number, *(("calls", place) if case.calls else ()))
                if (now := _moved(now, step.at)) < last_call:
                    raise file.document.error((*keys, "at"), "'at' is earlier than the call before it")
                name, context = (step.session, step.context) if isinstance(step, Step) else (None, None)
                session = sessions[name] = sessions.get(name) or self._new_session(file, number)
                if context is not None:
                    self._set_context(session, context, file, keys)
                if isinstance(step, Step) and step.trust is not None:
                    session.trust(step.trust)
                elif problem := next(self._problems(step, case, session.id), None):
                    return Failure(file.document.place(*keys), case.title, problem)
                else:
                    last_call = now
        for session in sessions.values():
            session.end()
        return None

    def _new_session(self, file: SuiteFile, number: int) -> Session:
        case, session = file.cases[number], Session(self.sandbox, f"test {next(self._sessions)}")
        self._set_context(session, case.context, file, ("tests", number))
        if case.scope:
            try:
                session.scope(**dict(case.scope))
            except ValueError as error:
                raise file.document.error(("tests", number, "scope"), str(error)) from None
        return session

    def _set_context(
        self, session: Session, context: dict[str, Any], file: SuiteFile, keys: tuple[Key, ...]
    ) -> None:
        try:
            set_context(self.sandbox, session.id, context)
        except (TypeError, ValueError) as error:
            raise file.document.error(keys, str(error)) from None

    def _problems(self, step: Step | Case, case: Case, session: str) -> Iterator[str]:
        known = self.sandbox.catalogue.described(
            step.tool or "", step.agent or case.agent, step.plugin or case.plugin
        )
        tool, args = (
            known.tool._replace(root=step.root or case.root or known.tool.root),
            known.bound(step.args),
        )
        decision, judgement = self.sandbox.weigh(tool, args, session)
        if judgement is not None:
            self.judged.append(judgement)
            self._matched.update((finding.source, finding.rule) for finding in judgement.findings)
            self._charged.update(tally.charge.budget.name for tally in judgement.case.tallies)
        wanted = {"verdict": step.expect, "step": step.step, "gate": step.gate}
        if any(value not in (None, getattr(decision, name)) for name, value in wanted.items()):
            expected = " at ".join(
                filter(None, (step.expect, "/".join(filter(None, (step.gate, step.step)))))
            )
            doubts = (f"; {row.rule}, at {row.source}" for row in decision.trace if row.effect == "in doubt")
            yield (
                f"expected {expected}, but {tool.name} got {decision.verdict} "
                f"at {decision.gate}/{decision.step} ({decision.rule}, at {decision.source}){''.join(doubts)}"
            )
        ran, told = self.sandbox.rehearse(tool, args, session, step.returns, approve=step.approve)
        seen, given = (json.dumps(each, ensure_ascii=False, default=str) for each in (told, step.returns))
        for number, text in enumerate(step.hides, 1):
            written = json.dumps(text, ensure_ascii=False)[1:-1]
            if not ran or written not in given:
                yield f"item {number} of `hides` checks nothing: it is in no result that the tool gave"
            elif written in seen:
                yield f"the model would see item {number} of `hides`"


def _moved(now: float, at: datetime | float | None) -> float:
    return at.timestamp() if isinstance(at, datetime) else now + (at or 0)
