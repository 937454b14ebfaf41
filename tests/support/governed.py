"""A policy file, its governor, and a stand-in tool that only records that it ran."""

import textwrap

from tipstaff import Governor


class Governed:
    def __init__(self, folder, classification="", *, more="", **options):
        section = textwrap.indent(textwrap.dedent(classification).strip(), "  ")
        policy = folder / "tipstaff.yaml"
        policy.write_text(
            (f"classification:\n{section}\n" if section else "")
            + "tier: autonomous\nspin: {exempt: ['*']}\n"
            + "tools:\n  query: {sql: statement}\n  send: {recipients: [to]}\n  get: {url: url}\n"
            + "  run: {command: cmd}\n  publish: {acts: true}\n"
            + more
        )
        self.governor = Governor.from_file(policy, **{"state": "memory", **options})
        self.ran = []

    def call(self, tool, returns="content", session=None, **args):
        def record(**given):
            self.ran.append((tool, given))
            if isinstance(returns, Exception):
                raise returns
            return returns

        return self.governor.call(tool, record, args, session=session)

    def verdict(self, tool, session=None, **args):
        """`allow`, or the verdict and the classification gate's step."""
        decision = self.governor.check(tool, args, session=session)
        if decision.verdict == "allow":
            return "allow"
        assert decision.gate == "classification", decision
        return f"{decision.verdict} {decision.step}"
