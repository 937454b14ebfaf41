"""Takes each test's calls through the engine, with a stand-in for every tool."""

import json
from collections.abc import Iterator
from contextlib import chdir
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tipstaff._engine.judgement import Judgement
from tipstaff._engine.session import Session, set_context
from tipstaff._errors import PolicyError
from tipstaff._files.yaml import load_document
from tipstaff._review.sandbox import Sandbox
from tipstaff._review.testing.settings import Case, Step, Suite
from tipstaff._rules.rule import CompiledRule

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
        self._sessions = count()

    def unreached(self) -> list[CompiledRule]:
        return [rule for rule in self.sandbox.rules() if (rule.source, str(rule)) not in self._matched]

    def run(self, file: SuiteFile, number: int) -> Failure | None:
        """The first expectation that fails. What follows it would be judged in the wrong state."""
        case, session = file.cases[number], Session(self.sandbox, f"test {next(self._sessions)}")
        with file.document.blame("tests", number):
            try:
                set_context(self.sandbox, session.id, case.context)
            except TypeError as error:
                raise ValueError(error) from None
        if case.scope:
            try:
                session.scope(**dict(case.scope))
            except ValueError as error:
                raise file.document.error(("tests", number, "scope"), str(error)) from None
        steps: list[Step | Case] = [*case.calls] or [case]
        # Relative paths must mean the same wherever the tests are started.
        with chdir(self.sandbox.root):
            for place, step in enumerate(steps):
                if isinstance(step, Step) and step.trust is not None:
                    session.trust(step.trust)
                elif problem := next(self._problems(step, case, session.id), None):
                    keys = ("calls", place) if case.calls else ()
                    return Failure(file.document.place("tests", number, *keys), case.title, problem)
        session.end()
        return None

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
        wanted = {"verdict": step.expect, "step": step.step, "gate": step.gate}
        if any(value not in (None, getattr(decision, name)) for name, value in wanted.items()):
            expected = " at ".join(
                filter(None, (step.expect, "/".join(filter(None, (step.gate, step.step)))))
            )
            yield (
                f"expected {expected}, but {tool.name} got {decision.verdict} "
                f"at {decision.gate}/{decision.step} ({decision.rule}, at {decision.source})"
            )
        ran, told = self.sandbox.rehearse(tool, args, session, step.returns, approve=step.approve)
        seen, given = (json.dumps(each, ensure_ascii=False, default=str) for each in (told, step.returns))
        for number, text in enumerate(step.hides, 1):
            written = json.dumps(text, ensure_ascii=False)[1:-1]
            if not ran or written not in given:
                yield f"item {number} of `hides` checks nothing: it is in no result that the tool gave"
            elif written in seen:
                yield f"the model would see item {number} of `hides`"
