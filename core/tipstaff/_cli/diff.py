"""`tipstaff diff`: whether a new policy permits anything that the old one did not."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from tipstaff._cli.options import JsonOption, ServerOption, ToolsOption, say, say_aside, say_json
from tipstaff._cli.stored import counted
from tipstaff._reading.tool import DEFAULT_AGENT
from tipstaff._review.described import governed_under, imported
from tipstaff._review.diff import compare_files
from tipstaff._review.diff.report import Answer, Probe, Widening

app = typer.Typer()

_NO_TOOLS = "No tools were governed here, so their annotations and other names are not known. Give --tools."


@app.command()
def diff(
    old: Annotated[Path, typer.Argument(help="The policy as it was.")],
    new: Annotated[Path, typer.Argument(help="The policy as it is to be.")],
    tools: ToolsOption = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a call for each way in which NEW is looser than OLD. Exits 0 only where it is shown not to be."""
    known = imported(tools, server) or governed_under(new)
    report = compare_files(old, new, known)
    if not (known or report.widenings):
        say_aside(_NO_TOOLS)
    widenings, undecided = report.widenings, report.undecided
    if as_json:
        say_json(
            {"result": report.result, "widenings": list(map(_as_json, widenings)), "undecided": undecided}
        )
    else:
        for widening in widenings:
            _show(widening)
        for text in undecided:
            say(f"cannot decide: {text}")
        if widenings:
            say(f"{new} is looser than {old}: {counted(len(widenings), 'widening')}.")
        elif undecided:
            say(f"{new} is not shown to be as tight as {old}.")
        else:
            say(f"{new} is equal or tighter: it permits nothing that {old} did not.")
    if widenings or undecided:
        raise typer.Exit(1)


def _show(widening: Widening) -> None:
    probe = widening.probe
    say(f"looser: {_call(probe)}")
    if probe.untrusted:
        say("  after  the session has read untrusted content")
    for earlier in dict.fromkeys(map(_call, probe.after)):
        times = f", {len(probe.after)} times" if len(probe.after) > 1 else ""
        say(f"  after  {earlier}{times}{'' if probe.approve else ', refused'}")
    if probe.result != Probe._field_defaults["result"]:
        say(f"  gives  {probe.result}")
    for label, answer in (("was", widening.old), ("now", widening.new)):
        say(f"  {label}    {answer.summary} ({answer.decision.rule}, at {answer.decision.source})")
    say()


def _call(probe: Probe) -> str:
    tool = probe.tool
    notes = {
        "agent": tool.agent != DEFAULT_AGENT and tool.agent,
        "plugin": tool.plugin,
        "context": probe.context and json.dumps(dict(probe.context), ensure_ascii=False),
    }
    said = ", ".join(f"{name} {value}" for name, value in notes.items() if value)
    return f"{tool.name} {json.dumps(probe.args, ensure_ascii=False)}" + (f" ({said})" if said else "")


def _as_json(widening: Widening) -> dict[str, Any]:
    def call(probe: Probe) -> dict[str, Any]:
        tool = probe.tool
        return {"tool": tool.name, "args": probe.args, "agent": tool.agent, "plugin": tool.plugin}

    def answer(given: Answer) -> dict[str, Any]:
        fields = {name: getattr(given.decision, name) for name in ("verdict", "step", "source", "rule")}
        return {**fields, "effect": given.effect, "summary": given.summary}

    probe = widening.probe
    return {
        **call(probe),
        "context": dict(probe.context),
        "untrusted": probe.untrusted,
        "after": list(map(call, probe.after)),
        "result": probe.result,
        "old": answer(widening.old),
        "new": answer(widening.new),
    }
