"""Whether a call that holds a redaction marker may store it in place of the data that it hides."""

import re

from tipstaff._base.names import bare_name
from tipstaff._call import Call
from tipstaff._classification.assets import statements_of
from tipstaff._reading.reading import Reading
from tipstaff._reading.values import MARKER_START


def _any_word(words: str) -> re.Pattern[str]:
    """Finds one in a name, whether `_`, `-` or a capital letter begins it."""
    return re.compile(rf"(?:\b|_|(?=[A-Z]))(?i:{'|'.join(words.split())})(?![a-z])")


_WRITES = _any_word(
    "(?:over|re)?write save store edit update upsert insert append replace patch put post set create upload "
    "push commit"
)
_RUNS = _any_word(
    "run runner exec execute executor execution eval evaluate repl (?:code)?interpreter sandbox kernel "
    "jupyter notebook cells? i?python py javascript js typescript nodejs deno ruby julia powershell "
    "applescript osascript"
)
_LOOKS = _any_word("search grep find lookup (?:run|execute)_?query review explain lint summari[sz]e")
_CODE = _any_word("code script program snippet expression expr function python javascript js")


def may_write(call: Call, reading: Reading) -> bool:
    profile = reading.profile
    return bool(
        reading.scripts  # Any program may write what it is given.
        or profile.acts
        or profile.targets
        or any(use.access == "write" for use in reading.files)
        or any(statement is None or statement.kinds != {"read"} for statement in statements_of(reading))
        or _WRITES.search(call.tool)
        or _runs_code(call, reading)
    )


def _runs_code(call: Call, reading: Reading) -> bool:
    """Its name says so, or that of the argument with the marker. SQL has been judged by what it does."""
    if _LOOKS.search(bare_name(call.tool) or call.tool):
        return False
    return bool(_RUNS.search(call.tool) and not reading.profile.sql) or any(
        _CODE.search(str(name)) and MARKER_START in str(value) for name, value in call.args.items()
    )
