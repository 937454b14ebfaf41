"""The pytest plugin. Every pytest run loads it, so it imports the engine only when a test needs it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from tipstaff._review.testing import SUFFIXES

if TYPE_CHECKING:
    from tipstaff._engine.governor import Governor
    from tipstaff._review.sandbox import Sandbox


def pytest_addoption(parser: pytest.Parser) -> None:
    meaning = "The policy for the tipstaff_governor fixture and for *tipstaff.test.yaml files."
    parser.getgroup("tipstaff").addoption("--tipstaff-policy", metavar="PATH", help=meaning)
    parser.addini("tipstaff_policy", meaning)
    tools = "Tools to import for them, where they were not governed here. May be repeated."
    parser.getgroup("tipstaff").addoption(
        "--tipstaff-tools", metavar="MODULE:ATTRIBUTE", action="append", help=tools
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.name.lower().endswith(SUFFIXES):
        return PolicyTests.from_parent(parent, path=file_path)
    return None


def _chosen_policy(config: pytest.Config) -> Path | None:
    if given := config.getoption("tipstaff_policy"):
        return config.invocation_params.dir / str(given)
    return config.rootpath / str(listed) if (listed := config.getini("tipstaff_policy")) else None


def _describe(sandbox: Sandbox, policy: Path, config: pytest.Config) -> None:
    from tipstaff._review.described import describe, imported

    describe(sandbox, imported(config.getoption("tipstaff_tools"), None), policy)


@pytest.fixture
def tipstaff_governor(request: pytest.FixtureRequest) -> Iterator[Governor]:
    """A Governor for the project's policy, with fresh state in memory and nobody to ask."""
    from tipstaff._engine.governor import Governor
    from tipstaff._review.sandbox import Sandbox

    policy = _chosen_policy(request.config) or request.config.rootpath / "tipstaff.yaml"
    _describe(sandbox := Sandbox.open(policy), policy, request.config)
    governor = Governor(sandbox)
    yield governor
    governor.close()


class PolicyTests(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from tipstaff._errors import TipstaffError
        from tipstaff._review.testing.running import Runner, SuiteFile

        try:
            self.file = SuiteFile(self.path)
            self.runner = Runner(policy := _chosen_policy(self.config) or self.file.policy)
            _describe(self.runner.sandbox, policy, self.config)
        except TipstaffError as error:
            raise self.CollectError(str(error)) from None
        self.config.add_cleanup(self.runner.sandbox.close)
        names: set[str] = set()
        for number, case in enumerate(self.file.cases):
            name = f"{case.title} ({number + 1})" if case.title in names else case.title
            names.add(name)
            yield PolicyTest.from_parent(self, name=name, tests=self, number=number)


class PolicyTest(pytest.Item):
    def __init__(self, *, tests: PolicyTests, number: int, **options: Any) -> None:
        super().__init__(**options)
        self._tests, self._number = tests, number

    def runtest(self) -> None:
        from tipstaff._base.printable import printable
        from tipstaff._errors import PolicyWarning
        from tipstaff._review.described import not_governed

        runner = self._tests.runner
        runner.judged.clear()
        failure = runner.run(self._tests.file, self._number)
        if note := not_governed(runner.sandbox, runner.judged):
            self.warn(PolicyWarning(note.replace("--tools", "--tipstaff-tools")))
        if failure:
            pytest.fail(printable(str(failure)), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        line = self._tests.file.document.place("tests", self._number).rpartition(":")[2]
        return self.path, int(line) - 1, self.name
