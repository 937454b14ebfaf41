"""Writes policies, and fills their audit log through a real governor."""

import json
from contextlib import suppress
from pathlib import Path

from tipstaff import Governor, ToolDenied


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text, indent=1))
    return path


def rules(*lines, top=""):
    return top + "\nrules:\n" + "".join(f"  - {line}\n" for line in lines)


def record(*calls, approve=True, policy="tipstaff.yaml", **options):
    """Each call is a tool and its arguments, in a session of its own. The tool does nothing."""
    governor = Governor.from_file(policy, approver=None if approve is None else lambda request: approve)
    for number, (tool, args) in enumerate(calls):
        with suppress(ToolDenied):
            governor.call(tool, lambda **args: "done", args, **{"session": f"{approve}{number}", **options})
    governor.close()
