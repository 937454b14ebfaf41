"""What tells one of the org's rules from another."""

import json
from hashlib import sha256

from tipstaff._base.names import NamePattern, entry_for, split_entry
from tipstaff._org.document import Row
from tipstaff._org.policy import reach


def rule_id(row: Row) -> str:
    """The same for rules that differ only in action or reason, of which the newer replaces the older."""
    name, _, specifier = row.tool.partition("(")
    if name.startswith('"'):
        quoted, rest = split_entry(row.tool)
        # `"web search"` is the same rule as `Web search`, but `"a*"` is not the glob.
        name, specifier = entry_for(NamePattern(quoted).text.capitalize()), f"{rest})" if rest else ""
    subject = [name.casefold(), specifier, reach(row.scope, row.scopeId), row.when]
    return sha256(json.dumps(subject, sort_keys=True).encode()).hexdigest()[:16]
