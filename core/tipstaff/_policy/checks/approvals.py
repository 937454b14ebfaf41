"""Settings that need the queue, in a policy that does not use it."""

from collections.abc import Iterator

from tipstaff._approvals.quorum import Quorum
from tipstaff._policy.checks import Problem
from tipstaff._policy.policy import Policy


def needs_of_the_queue(policy: Policy) -> Iterator[Problem]:
    settings, place = policy.settings, policy.document.place
    if "queue" in settings.approvals.via:
        return
    if settings.approvals.notify:
        yield Problem(
            "needs-queue",
            place("approvals", "notify"),
            "`notify` announces only queued requests, and `via` lacks `queue`; add it",
        )
    wanted = {place("rules", n, "approvers"): rule.approvers for n, rule in enumerate(settings.rules)}
    wanted |= {place("budgets", name, "approvers"): each.approvers for name, each in settings.budgets.items()}
    for source, approvers in wanted.items() if settings.approvals.via else ():
        if approvers and not Quorum((approvers.compile(),)).takes_one_name:
            yield Problem(
                "needs-queue",
                source,
                f"no way in `via` can get the approval of {approvers.compile()}, so only an approver "
                "function could; add `queue` to `via`",
            )
