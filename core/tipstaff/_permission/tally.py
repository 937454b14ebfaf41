"""What the layers have said about one call so far."""

from typing import Any

from tipstaff._finding import Finding
from tipstaff._permission.case import Case
from tipstaff._rules.rule import CompiledRule

LIFTED, NOT_LIFTED, SET_ASIDE, CONDITIONAL = "lifted", "not lifted", "set aside", "conditional"


class Tally:
    __slots__ = ("allows", "aside", "findings", "limits", "org_allows", "tightening")

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.tightening: list[Finding] = []
        """Asks from layers that may only restrict."""
        self.aside: list[tuple[Finding, str]] = []
        """What has no say in the verdict, and why."""
        self.org_allows = False
        self.allows: list[CompiledRule] = []
        """The allow rules that name the tool, matched or not."""
        self.limits: list[CompiledRule] = []
        """The deny and ask rules that matched."""

    def add(self, finding: Finding, *, liftable: bool) -> None:
        if liftable and self.org_allows:
            self.aside.append((finding, LIFTED))
        else:
            self.findings.append(finding)

    def commands_behind(self, finding: Finding, case: Case) -> list[Any]:
        """The commands of a shell line that the finding's rule objects to. Empty where no rule made it."""
        rule = next((rule for rule in self.limits if str(rule) == finding.rule), None)
        return rule.commands_met(case.call, case.reading) if rule else []
