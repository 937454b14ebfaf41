"""`tipstaff audit`: check and prune the hash-chained log."""

from typing import Annotated

import typer

from tipstaff._audit.chain import head_digest, read_head_digest
from tipstaff._cli.options import DEFAULT_POLICY, JsonOption, PolicyOption, say, say_json
from tipstaff._cli.stored import (
    ByOption,
    StateOption,
    counted,
    local_time,
    open_shared_store,
    person,
    read_time,
)
from tipstaff._errors import TipstaffError
from tipstaff._state.prune import prune as prune_log
from tipstaff._state.verify import verify as verify_log

app = typer.Typer()
audit = typer.Typer(help="Check and prune the audit log.", no_args_is_help=True)
app.add_typer(audit, name="audit")


@audit.command()
def verify(
    kept: Annotated[
        str | None,
        typer.Option("--head", metavar="DIGEST", help="An earlier head that the log must contain."),
    ] = None,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Name the first record that was edited, removed or reordered."""
    store = open_shared_store(policy, state)
    found = verify_log(store.database, () if kept is None else read_head_digest(kept))
    # A log that was deleted, or a wrong path, must not pass as a sound log.
    intact = bool(found.heads) and not found.breaks
    digest = head_digest(found.heads) if intact else None
    if as_json:
        counts = {"records": found.records, "pruned": found.pruned} if intact else {}
        losses = {"losses": found.accepted} if found.accepted else {}
        say_json(
            {
                "ok": intact,
                **counts,
                **losses,
                "head": digest,
                "breaks": [each._asdict() for each in found.breaks],
            }
        )
    elif intact:
        pruned = f", after {found.pruned:,} pruned" if found.pruned else ""
        sound = "verifies, but may be incomplete" if found.accepted else "is intact"
        say(f"The log {sound}: {counted(found.records, 'record')}{pruned}.")
        for loss in found.accepted:
            say(f"The loss of an earlier store was accepted by {loss['by']} at {local_time(loss['time'])}.")
        say(f"Head: {digest}")
    else:
        for line in [f"The log is broken: {each}." for each in found.breaks] or [f"No log in {store.name}."]:
            say(line)
    if not intact:
        raise typer.Exit(1)


@audit.command()
def head(
    policy: PolicyOption = DEFAULT_POLICY, state: StateOption = None, as_json: JsonOption = False
) -> None:
    """Print a digest of the log so far, to keep elsewhere for `verify --head`."""
    store = open_shared_store(policy, state)
    if not (heads := store.log.heads()):
        raise TipstaffError(f"{store.name} holds no log yet")
    if as_json:
        say_json({"head": head_digest(heads)})
    else:
        say(head_digest(heads))


@audit.command()
def prune(
    before: Annotated[str, typer.Option(help="Delete records older than this age (90d) or date.")],
    force: Annotated[bool, typer.Option("--force", help="Prune a log that does not verify.")] = False,
    by: ByOption = None,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete old records. The rest still verifies."""
    cutoff = read_time(before, "--before")
    store = open_shared_store(policy, state)
    breaks = [str(each) for each in verify_log(store.database).breaks]
    if breaks and not force:
        raise TipstaffError(f"{breaks[0]}; pruning could erase the evidence, so it needs --force")
    count = prune_log(store, cutoff, person(by), breaks)
    if as_json:
        say_json({"pruned": count})
    else:
        say(f"Pruned {counted(count, 'record')}.")
