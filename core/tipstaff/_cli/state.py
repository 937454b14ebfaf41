"""`tipstaff state`: move a store, or accept that one was lost."""

from typing import Annotated

import typer

from tipstaff._audit.record import event
from tipstaff._cli.options import DEFAULT_POLICY, JsonOption, PolicyOption, say, say_json
from tipstaff._cli.stored import ByOption, StateOption, counted, open_shared_store, person
from tipstaff._errors import TipstaffError
from tipstaff._state.move import move as move_store
from tipstaff._state.verify import verify
from tipstaff._state.witness import ACCEPTED

app = typer.Typer()
commands = typer.Typer(help="Move stored state, or accept its loss.", no_args_is_help=True)
app.add_typer(commands, name="state")


@commands.command()
def move(
    url: Annotated[str, typer.Argument(metavar="URL", help="The PostgreSQL database to move to.")],
    by: ByOption = None,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a SQLite store to PostgreSQL, with its log still verifying. Stop the agents first."""
    source, target = open_shared_store(policy, state), open_shared_store(policy, url)
    if not source.files or target.files:
        raise TipstaffError(f"a move goes from SQLite to PostgreSQL, not from {source.name} to {target.name}")
    before = verify(source.database)
    if before.breaks:
        raise TipstaffError(f"nothing was moved, since the log does not verify: {before.breaks[0]}")
    moved = move_store(source, target, person(by))
    problems = [
        f"The target's log is broken: {each}." for each in verify(target.database, before.heads).breaks
    ]
    if not set(source.log.heads()) <= set(target.log.heads()):
        problems.append(f"An agent wrote to {source.name} during the move. Those records are only there.")
    if as_json:
        say_json({**moved._asdict(), "problems": problems})
    else:
        copied = f"{counted(moved.records, 'record')} and {counted(moved.sessions, 'session')}"
        say(f"Copied {copied} to {target.name}.")
        for entry in moved.entries_kept:
            say(f"The target keeps its own {entry}.")
        for line in problems or [
            "Its log verifies. Set TIPSTAFF_STATE to that URL, or --state for a console."
        ]:
            say(line)
    if problems:
        raise typer.Exit(1)


@commands.command()
def accept_loss(
    by: ByOption = None,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let running agents go on after their store was deleted or replaced. Pause any that must not, first."""
    store = open_shared_store(policy, state)
    store.log.append(event(ACCEPTED, person(by)))
    paused = store.paused()
    if as_json:
        say_json({"paused": paused})
    else:
        say(f"Running agents go on with {store.name}, without the lost pauses, scopes and budget totals.")
        say(f"Paused now: {', '.join(map(repr, paused)) or 'no agent'}.")
        say("Restart them when you can, so that `lint` and `explain` know their tools again.")
