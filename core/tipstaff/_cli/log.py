"""`tipstaff log`: read the audit log."""

import sys
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Annotated, Any

import typer

from tipstaff._audit.log import Log, Query, Row
from tipstaff._cli.log_words import HEADINGS, cells, notes
from tipstaff._cli.options import DEFAULT_POLICY, PolicyOption, say, say_json
from tipstaff._cli.stored import StateOption, open_shared_store, read_time
from tipstaff._cli.table import Table
from tipstaff._errors import TipstaffError
from tipstaff._finding import Verdict

app = typer.Typer()

_LATEST = 50
_BATCH = 500
_POLL_SECONDS = 0.2
# While following, a call waits this long for its outcome, so that most calls take one line.
_OUTCOME_SECONDS = 1.0
_REMEMBERED_CALLS = 10_000

Show = Callable[[list[Row]], None]


@app.command()
def log(
    agent: Annotated[str | None, typer.Option(help="Only this agent's calls. `*` is a glob.")] = None,
    session: Annotated[str | None, typer.Option(help="Only this session's calls.")] = None,
    tool: Annotated[str | None, typer.Option(help="Only calls to this tool. `*` is a glob.")] = None,
    verdict: Annotated[
        Verdict | None,
        typer.Option(case_sensitive=False, help="Only this verdict. `ask` includes what was then refused."),
    ] = None,
    approver: Annotated[str | None, typer.Option(help="Only what this person answered.")] = None,
    since: Annotated[str | None, typer.Option(help="From this age (2h) or date (2030-01-31).")] = None,
    until: Annotated[str | None, typer.Option(help="Before this age or date.")] = None,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", min=0, help=f"Show this many, not the latest {_LATEST}.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Show every record.")] = False,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new records.")] = False,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
) -> None:
    """Show the latest calls and events, oldest first."""
    if everything and limit is not None:
        raise TipstaffError("give --all or --limit, not both")
    start = None if since is None else read_time(since, "--since")
    end = None if until is None else read_time(until, "--until")
    query = Query(agent_like=agent, session=session, tool=tool, approver=approver, since=start, until=end)
    if verdict:
        query = query.showing(verdict.value)
    store = open_shared_store(policy, state)
    show = _show_json if as_json else _table()
    follower = _Follower(store.log, query) if follow else None
    rows = (
        store.log.scan(query)
        if everything
        else _latest(store.log, query, _LATEST if limit is None else limit)
    )
    shown = False
    while batch := list(islice(rows, _BATCH)):
        shown = True
        show(batch)
        if follower:
            follower.has_shown(batch)
    if follower:
        follower.run(show)
    elif not shown and not as_json:
        say(f"No matching records in {store.name}.")


def _latest(log: Log, query: Query, limit: int) -> Iterator[Row]:
    if not limit:
        return iter(())
    page = log.search(query, limit=min(limit, 10**9))
    if page.older:
        print(f"Showing the latest {limit}; --all shows every record.", file=sys.stderr)
    return iter(page.rows[::-1])


class _Follower:
    """Prints each new call once. An outcome that comes later than its call's line prints the call again."""

    def __init__(self, log: Log, query: Query) -> None:
        self._log, self._query = log, query
        self._cursor = log.end()
        self._held: dict[str, tuple[float, Row]] = {}
        self._shown: OrderedDict[str, Row] = OrderedDict()

    def has_shown(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self._shown[row.record["id"]] = row
            if len(self._shown) > _REMEMBERED_CALLS:
                self._shown.popitem(last=False)

    def run(self, show: Show) -> None:
        while True:
            sys.stdout.flush()
            records, self._cursor = self._log.after(self._cursor, _BATCH)
            for record in records:
                self._hold(record)
            show(ready := self._release())
            self.has_shown(ready)
            if len(records) < _BATCH and not ready:
                time.sleep(_POLL_SECONDS)

    def _hold(self, record: Any) -> None:
        if record["kind"] == "outcome":
            id = record["call"]
            row = self._held[id][1] if id in self._held else self._shown.get(id)
            if row and row.outcome != record:
                self._held[id] = (0, Row(row.record, record))
        elif record["id"] not in self._shown and self._query.matches(record):
            due = time.monotonic() + _OUTCOME_SECONDS if record.get("ran") else 0
            self._held[record["id"]] = (due, Row(record, None))

    def _release(self) -> list[Row]:
        ready = []
        for id, (due, row) in list(self._held.items()):
            if due > time.monotonic():
                break
            ready.append(row)
            del self._held[id]
        return ready


def _show_json(rows: list[Row]) -> None:
    for row in rows:
        say_json(row.exported())


def _table() -> Show:
    table = Table(*HEADINGS)
    return lambda rows: table.print([cells(*row) for row in rows], [notes(*row) for row in rows])
