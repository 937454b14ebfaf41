"""Profiles of well-known tools."""

from tipstaff._reading.profile import Profile

_KNOWN = {
    "bash": Profile(command="command", persistent=True),
    "terminal": Profile(command="commands"),
    "read": Profile(reads="file_path"),
    "write": Profile(writes="file_path"),
    "edit": Profile(reads="file_path", writes="file_path"),
    "read_file": Profile(reads=["file_path", "path"]),
    "write_file": Profile(writes=["file_path", "path"]),
    "webfetch": Profile(url="url", returns="untrusted"),
    "sql_db_query": Profile(sql="query"),
}


def known_profile(tool: str) -> Profile | None:
    return _KNOWN.get(tool.lower())
