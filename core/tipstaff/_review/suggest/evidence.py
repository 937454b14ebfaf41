"""Sorts the log's calls into those that a rule may cover and those that none may."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from tipstaff._audit.record import CallRecord
from tipstaff._engine.judgement import Judgement
from tipstaff._errors import LimitError
from tipstaff._finding import ALLOW, ASK
from tipstaff._reading.profile import Profile, arguments_of
from tipstaff._reading.tool import Tool
from tipstaff._review.recorded import arguments_in, tool_in, verdict_in
from tipstaff._review.sandbox import Sandbox

DISTINCT_CALLS = 100_000
_FALLBACKS = ("tier", "default")


@dataclass(slots=True, eq=False)
class Seen:
    """One distinct call."""

    tool: Tool
    args: dict[str, Any]
    context: dict[str, Any]
    altered: list[str]
    profile: Profile
    count: int = 0

    def judge(self, sandbox: Sandbox) -> Judgement | None:
        return sandbox.weigh(self.tool, self.args, "", self.context)[1]


class Evidence:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox, self._distinct = sandbox, 0
        self.approved: dict[tuple[str, str], dict[object, Seen]] = {}
        """By agent and tool."""
        self.rejected: dict[str, dict[object, Seen]] = {}
        """By tool, whichever agent asked."""
        self.agents: set[str] = set()
        self.prompts = 0
        self.left: Counter[str] = Counter()
        self._spellings: dict[str, str] = {}

    def add(self, record: CallRecord) -> None:
        self.agents.add(record["agent"])
        name = self._spellings.setdefault(record["tool"].casefold(), record["tool"])
        if record.get("approval") == "rejected":
            self._note(self.rejected.setdefault(name, {}), record)
            return
        # In observe mode under a restricted tier, the calls that want a rule are recorded as denied.
        wants_rule = verdict_in(record) is ASK or (record["verdict"] == "deny" and record["step"] == "tier")
        if not (record["ran"] and wants_rule):
            return
        decision, judgement = self._sandbox.weigh(
            tool_in(record, self._sandbox), arguments_in(record), "", record["context"]
        )
        if decision.verdict is ALLOW or judgement is None:
            return
        self.prompts += 1
        firm = [finding for finding in judgement.findings if finding.step not in _FALLBACKS]
        if firm := [finding for finding in firm if finding.verdict is not ALLOW]:
            self.left[f"{name}: no allow lifts the {firm[0].verdict} at {firm[0].source}"] += 1
        elif record["step"] not in _FALLBACKS and record["source"].startswith("floor:"):
            self.left[f"{name}: no allow lifts the ask at {record['source']}"] += 1
        elif set(record["altered"]) & {"...", *arguments_of(judgement.case.reading.profile)}:
            self.left[f"{name}: the log does not hold all of the arguments"] += 1
        else:
            self._note(self.approved.setdefault((record["agent"], name), {}), record)

    def _note(self, calls: dict[object, Seen], record: CallRecord) -> None:
        tool, args = tool_in(record, self._sandbox), arguments_in(record)
        key = (tool, record["args_digest"], repr(record["context"]))
        if key not in calls:
            if (distinct := self._distinct + 1) > DISTINCT_CALLS:
                raise LimitError(f"the log holds more than {DISTINCT_CALLS:,} different prompts; use --since")
            self._distinct = distinct
            profile = self._sandbox.policy.profile_of(tool.name, args, tool.profiles, tool.aliases)
            calls[key] = Seen(tool, args, record["context"], record["altered"], profile)
        calls[key].count += 1
