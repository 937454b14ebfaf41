"""Whether a new policy permits anything that an old one did not.

A change counts as safe only where that is shown, and as a widening only where the engine confirms a call.
Whatever lies between is undecided.
"""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from tipstaff._engine.catalogue import KnownTool
from tipstaff._files.document import Document
from tipstaff._review.diff.report import Report
from tipstaff._review.diff.rules import RuleComparison
from tipstaff._review.diff.settings import compare_settings
from tipstaff._review.sandbox import Sandbox, read_policy
from tipstaff._state.opening import policy_root


def compare_files(old: Path, new: Path, tools: Sequence[KnownTool] = ()) -> Report:
    """The two are taken as versions of one file, so relative paths in both start at the new one's folder."""
    root, earlier = policy_root(new), read_policy(old)
    _keep_own_skills(earlier, policy_root(old), root)
    return compare(earlier, read_policy(new), root, tools)


def compare(old: Document, new: Document, root: str, tools: Sequence[KnownTool] = ()) -> Report:
    sandboxes = [Sandbox(each, root, alone=True, file=new.name) for each in (old, new)]
    now = time.time()
    for sandbox in sandboxes:
        sandbox.catalogue.given = list(tools)
        sandbox.clock = lambda: now  # No window may pass between the calls of a probe.
    report = Report(*sandboxes)
    RuleComparison(report).run()
    compare_settings(report)
    return report


def _keep_own_skills(document: Document, folder: str, root: str) -> None:
    """In another checkout, the old policy has its own copies of the skills."""
    skills = document.data.get("skills") if isinstance(document.data, dict) else None
    if not isinstance(skills, dict) or folder == root:
        return
    for name, skill in skills.items():
        holder, key = (skill, "path") if isinstance(skill, dict) else (skills, name)
        if isinstance(path := holder.get(key), str) and os.path.exists(own := os.path.join(folder, path)):
            holder[key] = own
