"""The recorded calls that `replay` and `suggest` read."""

import math
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from tipstaff._audit.log import Query
from tipstaff._audit.record import CallRecord
from tipstaff._cli.stored import open_shared_store, read_time
from tipstaff._review.recorded import each_once

AgentOption = Annotated[str | None, typer.Option(help="Only this agent's calls.")]
SinceOption = Annotated[str | None, typer.Option(help="From this age (7d) or date (2030-01-31).")]


def read_since(since: str | None) -> float | None:
    return None if since is None else read_time(since, "--since")


def recorded_calls(policy: Path, state: str | None, query: Query) -> Iterator[CallRecord]:
    """Each call once, with a progress bar where a person is watching."""
    with closing(open_shared_store(policy, state)) as store:
        records = each_once(row.record for row in store.log.scan(query._replace(kind="call")))
        if not sys.stderr.isatty():
            yield from records
            return
        from rich.console import Console
        from rich.progress import track

        [counts] = store.log.counts(query._replace(kind="call"), [0, math.inf])
        total = counts.total()
        yield from track(records, "Reading the log", total, console=Console(stderr=True), transient=True)
