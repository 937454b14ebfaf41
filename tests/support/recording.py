"""Tools that only record that they ran."""

from tipstaff import ToolDenied


class Tools:
    def __init__(self, governor, **who):
        self.governor, self.who, self.ran = governor, who, []

    def call(self, tool, args=None, result="done", **who):
        """The tool's result, or the `ToolDenied` that stopped it."""

        def run(**given):
            self.ran.append((tool, given))
            return result

        try:
            return self.governor.call(tool, run, args or {}, **self.who | who)
        except ToolDenied as denied:
            return denied

    def step(self, tool, args=None, result="done", **who):
        """`ran` if the tool really did, or else the step that stopped it."""
        before = len(self.ran)
        outcome = self.call(tool, args, result, **who)
        return "ran" if len(self.ran) > before else outcome.decision.step


def records(governor, *keys):
    """The audit log's call records, oldest first, or just these keys of each."""
    calls = [row.record for row in governor._engine.store.log.scan() if row.record["kind"] == "call"]
    return [tuple(call.get(key) for key in keys) for call in calls] if keys else calls


def outcomes(governor):
    rows = governor._engine.store.log.scan()
    return [row.outcome and row.outcome["outcome"] for row in rows if row.record["kind"] == "call"]
