"""`tipstaff test`: runs files of expected verdicts."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from tipstaff._cli.options import JsonOption, ServerOption, ToolsOption, say, say_aside, say_json
from tipstaff._cli.stored import counted
from tipstaff._errors import TipstaffError
from tipstaff._review.described import describe, imported, not_governed
from tipstaff._review.testing import SUFFIXES
from tipstaff._review.testing.running import Runner, SuiteFile

app = typer.Typer()

_NOT_THE_PROJECT = ("node_modules", "site-packages", "__pycache__")


@app.command()
def test(
    paths: Annotated[
        list[Path] | None, typer.Argument(help=f"Files of tests, or folders to search for *{SUFFIXES[0]}.")
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(help="The policy, if not the one that each file names or lies beside.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Also fail where no test reaches a rule.")] = False,
    tools: ToolsOption = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check that calls get the verdicts that you expect, and list the rules that no test reached."""
    searched = paths or [policy.parent if policy else Path()]
    files = [SuiteFile(file) for file in dict.fromkeys(file for path in searched for file in _files(path))]
    if not files:
        raise TipstaffError(f"{searched[0]}: there is no file named *{SUFFIXES[0]} in it")
    runners: dict[Path, Runner] = {}
    results, given = [], imported(tools, server)
    with ExitStack() as stack:
        for file in files:
            if (key := (policy or file.policy).resolve()) not in runners:
                runners[key] = Runner(policy or file.policy)
                stack.callback(runners[key].sandbox.close)
                describe(runners[key].sandbox, given, key)
            results += [runners[key].run(file, number) for number in range(len(file.cases))]
        for runner in runners.values():
            say_aside(not_governed(runner.sandbox, runner.judged))
    failures = [failure for failure in results if failure]
    unreached = [
        (source, runner.sandbox.policy.mask_rule(rule))
        for runner in runners.values()
        for source, rule in runner.unreached()
    ]
    passed = len(results) - len(failures)
    if as_json:
        failed = [{"source": source, "test": name, "message": text} for source, name, text in failures]
        rules = [{"source": source, "rule": rule} for source, rule in unreached]
        say_json({"passed": passed, "failed": failed, "unreached": rules})
    else:
        for failure in failures:
            say(str(failure))
        for source, rule in unreached:
            say(f"{source}: no test reaches `{rule}`")
        say(f"{passed:,} passed, {len(failures):,} failed, {counted(len(unreached), 'rule')} not reached.")
    if failures or (strict and unreached):
        raise typer.Exit(1)


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, inner, names in os.walk(path):
        inner[:] = sorted(name for name in inner if name[0] != "." and name not in _NOT_THE_PROJECT)
        yield from (Path(folder, name) for name in sorted(names) if name.lower().endswith(SUFFIXES))
