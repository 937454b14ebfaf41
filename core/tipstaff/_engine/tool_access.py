"""A tool's standing by name, which an agent reports to the console."""

from typing import Any

from tipstaff._engine.judgement import Judgement
from tipstaff._permission.tally import CONDITIONAL


def tool_access(judgement: Judgement) -> dict[str, Any]:
    """`judgement` was made for the best arguments. `limits` says what other arguments may meet."""
    decision, tally = judgement.decision(), judgement.tally
    limits = [
        f"{judgement.mask(found.rule)} ({found.source})" for found, why in tally.aside if why == CONDITIONAL
    ]
    if any(rule.tests_arguments and str(rule) == judgement.winner.rule for rule in tally.allows):
        limits.append("the allow covers only some arguments")
    if judgement.effect is not decision.verdict:
        limits.append("observe mode: the tool runs all the same")
    fields = {name: str(getattr(decision, name)) for name in ("verdict", "step", "source", "rule")}
    return {**fields, "limits": limits}
