"""What the layers have said about one call so far."""

from tipstaff._finding import Finding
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
