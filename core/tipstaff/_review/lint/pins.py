"""A lock that is broken, or that misses the real tools."""

from collections.abc import Iterator

from tipstaff._base.names import server_of
from tipstaff._policy.checks import Problem
from tipstaff._policy.checks.pins import missed_pins
from tipstaff._review.lint.subject import Subject


def unfit_pins(subject: Subject) -> Iterator[Problem]:
    lock, tools = subject.sandbox.lock.current(), [known.tool for known in subject.tools]
    if lock.problem:
        source, _, text = lock.problem.partition(": ")
        yield Problem("broken-lock", source, f"{text} (every MCP server's tools are refused)")
        return
    served = [tool for tool in tools if tool.fingerprint or server_of(*tool.names)]
    for server in dict.fromkeys(server_of(*tool.names) for tool in served):
        yield from missed_pins(lock, server, (tool for tool in served if server_of(*tool.names) == server))
