"""The calls in the log that the crossover rule held up, and the profile lines that would end that."""

from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from tipstaff._audit.record import CallRecord
from tipstaff._crossover import leads
from tipstaff._crossover.rule import SOURCE, applies
from tipstaff._errors import PolicyError
from tipstaff._files.yaml import parse_document
from tipstaff._policy.checks.fit import profile_for
from tipstaff._reading.profile import Profile, Records
from tipstaff._reading.values import parts_of
from tipstaff._review.flow import flow
from tipstaff._review.recorded import arguments_in, tool_in
from tipstaff._review.sandbox import Sandbox

Trust = frozenset[tuple[str, str]]
"""Tools, each with a field of its result."""
WITHOUT_A_LINE = (
    "List fixed values under `trusted_values`. In Python, also pass the user's words to `session.trust`.",
    'For a target that the user does not name, as in "refund my last order", let a rule check whose it is:',
    'see "Targets that the user does not name" in docs/reference/crossover.md.',
)


class Line(NamedTuple):
    tools: leads.Entries
    calls: int

    def __str__(self) -> str:
        return " and ".join(f"`{entry}`" for entry in self.entries)

    @property
    def entries(self) -> list[str]:
        return [f"{flow(tool)}: {flow(entry)}" for tool, entry in self.tools.items()]


def was_held(record: CallRecord) -> bool:
    sources = (record["source"], *(row[3] for row in record["trace"]))
    return "approval" in record and SOURCE in sources


class Held:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._profiles: dict[str, Profile] = {}
        self._guarded: set[Profile] = set()
        self._wanted: Counter[Trust] = Counter()
        self._rejected: set[tuple[str, str]] = set()

    def add(self, record: CallRecord) -> bool:
        """Note a call that was held. False where the policy has its line by now, or no longer guards it."""
        self._sandbox.clock = lambda: record["time"]
        tool = tool_in(record, self._sandbox)
        judgement = self._sandbox.weigh(tool, arguments_in(record), "", record["context"])[1]
        if judgement is None or not applies(judgement.case.reading):
            return False
        self._guarded.add(judgement.case.reading.profile)
        offered = self._offered(record)
        lacking = frozenset(each for each in offered if not self._is_trusted(*each))
        if record["approval"] == "rejected":
            self._rejected |= lacking
        elif lacking and all(self._may_offer(*each) for each in lacking):
            self._wanted[lacking] += 1
        return bool(lacking or not offered)

    def lines(self) -> list[Line]:
        """None would have let through a call that a person rejected. Those for the same tools are one."""
        refused = {tool for tool, _ in self._rejected}
        merged: dict[frozenset[str], tuple[Trust, int]] = {}
        for trust, calls in self._wanted.most_common():
            earlier, count = merged.get(tools := frozenset(dict(trust)), (trust, 0))
            records = [tool for tool, field in earlier | trust if " " in field]
            if (
                self._rejected.isdisjoint(trust)
                and not any(field == leads.WHOLE_RESULT and tool in refused for tool, field in trust)
                and len(records) == len(set(records))
            ):
                merged[tools] = earlier | trust, count + calls
        return [Line(self._entries(trust), calls) for trust, calls in merged.values()]

    def _offered(self, record: CallRecord) -> Trust:
        """Only the tools and fields are taken from the log, and they are checked again."""
        tools: Any = None
        if line := leads.offered_in(record["reason"]):
            with suppress(PolicyError):
                tools = parse_document(line, "the log").data
        offered = set()
        for tool, entry in tools.items() if isinstance(tools, dict) else ():
            if not isinstance(entry, dict):
                return frozenset()
            whole = [leads.WHOLE_RESULT] * (entry.get("returns") == "trusted")
            offered |= {(str(tool), str(field)) for field in whole or parts_of(entry.get("trusted_fields"))}
            if isinstance(records := entry.get("records"), dict):
                offered.add((str(tool), " ".join(str(records.get(key)) for key in Records._fields)))
        for tool in {tool for tool, _ in offered} - self._profiles.keys():
            known = self._sandbox.catalogue.described(tool, record["agent"], None)
            self._profiles[tool] = profile_for(self._sandbox.policy, known.tool, known.schema)
        return frozenset(offered)

    def _is_trusted(self, tool: str, field: str) -> bool:
        profile = self._profiles[tool]
        if " " in field:
            return field == " ".join(profile.records or ())
        return profile.returns == "trusted" or field in profile.trusted_fields

    def _may_offer(self, tool: str, field: str) -> bool:
        profile = self._profiles[tool]
        if " " in field:
            names = field.split(" ")
            fits = not profile.records and len(names) == len(Records._fields)
            fits = fits and all(leads.may_name(name, profile) for name in names[:2])
            fits = fits and any(names[2] in each.targets for each in self._guarded)
        else:
            is_whole = field == leads.WHOLE_RESULT
            fits = leads.may_trust_whole(profile) if is_whole else leads.may_name(field, profile)
        return fits and leads.may_vouch(tool, profile) and leads.entry_of(profile) is not None

    def _entries(self, trust: Trust) -> leads.Entries:
        entries: leads.Entries = {}
        for tool, field in sorted(trust):
            entry = entries.get(tool) or leads.entry_of(self._profiles[tool]) or {}
            entries[tool] = leads.with_trust(entry, field)
        return entries
