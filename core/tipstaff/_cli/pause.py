"""`tipstaff pause` and `tipstaff resume`: the kill switch."""

from typing import Annotated

import typer

from tipstaff._audit.log import Query
from tipstaff._cli.options import DEFAULT_POLICY, JsonOption, PolicyOption, say, say_json
from tipstaff._cli.stored import ByOption, StateOption, open_shared_store, person
from tipstaff._errors import TipstaffError, suggestion
from tipstaff._state.store import EVERY_AGENT, Store

app = typer.Typer()

_ELSEWHERE = "That leaves out the org's pauses and `enabled: false`, which `tipstaff explain` shows."
AgentArgument = Annotated[str | None, typer.Argument(help="The agent's exact name.")]


@app.command()
def pause(
    agent: AgentArgument = None,
    every: Annotated[bool, typer.Option("--all", help="Pause every agent.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="Only show what is paused.")] = False,
    by: ByOption = None,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Refuse an agent's calls, in every process, from its next call on."""
    store = open_shared_store(policy, state)
    if listing:
        if agent or every:
            raise TipstaffError("--list takes neither an agent nor --all")
        lines = [f"{_named(name)} is paused." for name in store.paused()] or [
            "No agent is paused.",
            _ELSEWHERE,
        ]
    else:
        agent = _target(agent, every)
        store.set_paused(agent, True, person(by))
        lines = [f"{_named(agent)} is paused."]
        if agent != EVERY_AGENT and not store.log.search(Query(agent=agent), limit=1).rows:
            lines.append(f"Note: {store.name} holds no call by that name{_similar(store, agent) or '.'}")
    _report(store, lines, as_json)


@app.command()
def resume(
    agent: AgentArgument = None,
    every: Annotated[bool, typer.Option("--all", help="Lift `pause --all`.")] = False,
    by: ByOption = None,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Lift a pause."""
    agent = _target(agent, every)
    store = open_shared_store(policy, state)
    if was_paused := agent in store.paused():
        store.set_paused(agent, False, person(by))
    paused = store.paused()
    if EVERY_AGENT in paused:
        _report(
            store,
            [f"{_named(agent)} is still paused by `pause --all`; run `tipstaff resume --all`."],
            as_json,
        )
        raise typer.Exit(1)
    if agent == EVERY_AGENT:
        lines = ["The pause on every agent is lifted." if was_paused else "`pause --all` was not in force."]
        lines += [f"{_named(name)} is still paused by name." for name in paused]
    elif was_paused:
        lines = [f"{_named(agent)} is resumed."]
    else:
        lines = [f"{_named(agent)} was not paused{suggestion(agent, paused) or '.'}", _ELSEWHERE]
    _report(store, lines, as_json)


def _target(agent: str | None, every: bool) -> str:
    if bool(agent) == every:
        raise TipstaffError("name one agent, or give --all")
    return agent or EVERY_AGENT


def _named(agent: str) -> str:
    return "Every agent" if agent == EVERY_AGENT else f"Agent {agent!r}"


def _similar(store: Store, agent: str) -> str:
    recent = store.log.search(Query(kind="call"), limit=500).rows
    return suggestion(agent, {record["agent"] for record, _ in recent})


def _report(store: Store, lines: list[str], as_json: bool) -> None:
    if as_json:
        say_json({"paused": store.paused()})
    else:
        for line in lines:
            say(line)
