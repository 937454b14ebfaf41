"""`tipstaff replay`: what a policy would have said to the recorded calls."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from tipstaff._audit.log import Query
from tipstaff._cli.history import AgentOption, SinceOption, read_since, recorded_calls
from tipstaff._cli.options import DEFAULT_POLICY, JsonOption, ServerOption, ToolsOption, say, say_json
from tipstaff._cli.stored import StateOption, counted
from tipstaff._review.described import describe, imported
from tipstaff._review.replay import Replay
from tipstaff._review.sandbox import Sandbox, read_policy
from tipstaff._state.opening import policy_root

app = typer.Typer()

_EXAMPLE_LENGTH = 160


@app.command()
def replay(
    new: Annotated[
        Path | None, typer.Argument(help="The policy to try, if not --policy as it is now.")
    ] = None,
    agent: AgentOption = None,
    since: SinceOption = None,
    policy: Annotated[Path, typer.Option(help="The policy whose log is read.")] = DEFAULT_POLICY,
    state: StateOption = None,
    tools: ToolsOption = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Judge the recorded calls again, and group those whose verdict would change."""
    query = Query(agent=agent, since=read_since(since))
    document = read_policy(new or policy)
    if new is not None and policy == DEFAULT_POLICY and not policy.exists():
        policy = new
    # The new policy is judged where it would stand: in the place of the present one.
    with closing(Sandbox(document, policy_root(policy), overlay=True, file=str(policy))) as sandbox:
        describe(sandbox, imported(tools, server), policy, state)
        result = Replay(sandbox)
        for record in recorded_calls(policy, state, query):
            result.add(record)
    totals, groups = result.totals, sorted(result.groups.items(), key=lambda item: -item[1].count)
    if as_json:
        say_json({**totals, "changes": [{**change._asdict(), **vars(group)} for change, group in groups]})
    else:
        for change, group in groups:
            say(
                f"{change.old} -> {change.new}: {counted(group.count, 'call')} "
                f"to {change.tool} by {change.agent}"
            )
            say(f"  {change.rule}" + (f", at {change.source}" if change.source else ""))
            for example in group.examples:
                text = json.dumps(example["args"], ensure_ascii=False)
                say(f"    {text[:_EXAMPLE_LENGTH]}{'...' if len(text) > _EXAMPLE_LENGTH else ''}")
            say()
        parts = ", ".join(f"{totals[name]:,} {name}" for name in ("same", "looser", "tighter", "unknown"))
        say(f"{counted(totals['calls'], 'call')} replayed: {parts}.")
        if not totals["calls"]:
            say(f"Nothing was checked: the log of {policy} holds no {'such ' if agent or since else ''}call.")
        if held := totals["held_by_session"]:
            say(
                f"{held:,} of the same were held back by their session's state, which is taken to hold still."
            )
    if groups:
        raise typer.Exit(1)
