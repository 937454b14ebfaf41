"""A session's passages in SQLite or PostgreSQL, and their index.

Each shard of a passage's index is a row just before the passage's own, of the same kind, with no text and no
size. So whatever drops or moves passages does the same for their index, even in an earlier release, to which
such a row is an empty passage. The start of `digest` tells the rows apart, and a look-up reads a range of it:

    p HASH                 a passage
    w KIND SHARD HASH      a shard of its index, with the marks in `tool`
    HASH                   a passage from an earlier release, which has no index and is always loaded
"""

from collections.abc import Iterator, Sequence
from functools import cache
from hashlib import sha256
from typing import Any

from tipstaff._base.session_state import Passage, Wanted
from tipstaff._crossover.marks import MARKS_OF_A_VALUE, UNSHARDED, index_of, marks_of
from tipstaff._state import retention
from tipstaff._state.database import Connection, Database, as_bytes, as_key, as_text

_PROBES_AT_ONCE = 120  # An old SQLite takes 999 parameters.

_SELECT = "SELECT position, kind, tool, text FROM tipstaff_passages"
_ALL = f"{_SELECT} WHERE session = ? AND size > 0"
_INSERT = (
    "INSERT INTO tipstaff_passages (session, digest, size, kind, tool, text) VALUES {} ON CONFLICT DO NOTHING"
)
_ROW = "(?, ?, ?, ?, ?, ?)"

# A probe names a shard and a mark for each of a value's three marks. Only the first needs a scan.
_FOUND = f"""
WITH probes (session, kind, shard1, mark1, shard2, mark2, shard3, mark3) AS (VALUES {{probes}})
{_SELECT} WHERE position IN (
    {{indexed}} UNION ALL
    SELECT position FROM tipstaff_passages
    WHERE session = ? AND digest < 'g' AND kind IN (SELECT kind FROM probes))"""
_PROBE = "(?, ?, ?, ?, ?, ?, ?, ?)"
_HASH = "substr(shard.digest, length(shard1) + 1)"
_IN_SESSION = "FROM tipstaff_passages WHERE session = probes.session"
_HAS_MARKS = f"""
    shard.session = probes.session AND shard.digest > shard1 AND shard.digest < shard1 || 'g' AND {{0}} > 0
    AND (shard2 = '' OR (SELECT {{1}} {_IN_SESSION} AND digest = shard2 || {_HASH}) > 0)
    AND (shard3 = '' OR (SELECT {{2}} {_IN_SESSION} AND digest = shard3 || {_HASH}) > 0)"""
# The `+ 0` keeps PostgreSQL from walking all sessions' rows in order.
_OLDEST = f"""
SELECT (SELECT position {_IN_SESSION} AND digest = (
    SELECT 'p' || {_HASH} FROM tipstaff_passages AS shard WHERE {{}} ORDER BY position + 0 LIMIT 1))
FROM probes"""
_EVERY = f"""
SELECT (SELECT position {_IN_SESSION} AND digest = 'p' || {_HASH})
FROM probes CROSS JOIN tipstaff_passages AS shard WHERE {{}}"""


def holders(database: Database, key: str, wanted: Sequence[Wanted], oldest: bool) -> Sequence[Passage]:
    rows, probes = [], []
    for kind, value in wanted:
        if found := list(_probes(key, kind, value)):
            probes += found
        else:
            rows += database.rows(f"{_ALL} AND kind = ?", (key, kind))
    for start in range(0, len(probes), _PROBES_AT_ONCE):
        some = probes[start : start + _PROBES_AT_ONCE]
        sql = _query(database.locate, len(some), oldest)
        rows += database.rows(sql, [*(field for probe in some for field in probe), key])
    return _passages(rows)


def add(connection: Connection, key: str, passages: Sequence[Passage], total: int) -> int:
    """Gives the session's new total of bytes."""
    inserts = []
    for passage in passages:
        if retention.fits(size := retention.size_of(passage)):
            kind, text = passage.kind, as_bytes(passage.text)
            digest = sha256(f"{kind}\n{as_key(passage.tool)}\n".encode() + text).hexdigest()[:32]
            index = index_of(passage.text)
            shards = [(key, _shard(kind, n) + digest, 0, kind, marks, b"") for n, marks in index.items()]
            fields = [field for shard in shards for field in shard]
            connection.execute(_INSERT.format(", ".join([_ROW] * len(shards))), fields)
            row = (key, f"p{digest}", size, kind, as_bytes(passage.tool), text)
            inserts.append((size, connection.execute(_INSERT.format(_ROW), row)))
    total += sum(size * inserted.rowcount for size, inserted in inserts)
    if total > retention.PASSAGE_BYTES:
        held = connection.execute(
            "SELECT position, kind, size FROM tipstaff_passages WHERE session = ? ORDER BY position", (key,)
        ).fetchall()
        dropped = retention.evicted(held, total)
        connection.executemany(
            "DELETE FROM tipstaff_passages WHERE position = ?", [row[:1] for row in dropped]
        )
        total -= sum(size for _, size in dropped)
    return total


@cache
def _query(locate: str, probes: int, oldest: bool) -> str:
    tests = (locate.format(whole="tool", part=f"mark{n + 1}") for n in range(MARKS_OF_A_VALUE))
    indexed = (_OLDEST if oldest else _EVERY).format(_HAS_MARKS.format(*tests))
    return _FOUND.format(probes=", ".join([_PROBE] * probes), indexed=indexed)


def _probes(key: str, kind: str, value: str) -> Iterator[list[object]]:
    """One for the long passages of this kind, and one for the short ones."""
    marks = marks_of(value)
    for is_long in (True, False) if marks else ():
        probe: list[object] = [key, kind]
        for mark in marks:
            probe += _shard(kind, mark.shard if is_long else UNSHARDED), mark.data
        yield probe + ["", b""] * (MARKS_OF_A_VALUE - len(marks))


def _shard(kind: str, number: int) -> str:
    return f"w{kind}{number:02}"


def _passages(rows: list[Any]) -> tuple[Passage, ...]:
    """Oldest first, and each once."""
    by_position = sorted({row[0]: row[1:] for row in rows}.items())
    return tuple(Passage(kind, as_text(tool), as_text(text)) for _, (kind, tool, text) in by_position)
