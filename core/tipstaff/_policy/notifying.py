"""Makes the notifier that a policy and this process's environment describe."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from tipstaff._classification.gate import Classifier
from tipstaff._errors import PolicyError
from tipstaff._files.document import Document
from tipstaff._notify.hook import Hook
from tipstaff._notify.notifier import Notifier
from tipstaff._notify.slack import Slack
from tipstaff._notify.target import Event, Target
from tipstaff._notify.webhook import Webhook

if TYPE_CHECKING:
    from tipstaff._notify.settings import NotifySettings


def compile_notifier(
    document: Document,
    entries: Sequence["NotifySettings"],
    classifier: Classifier,
    hooks: Sequence[tuple[str, Callable[[Event], object]]] = (),
) -> Notifier:
    targets: list[Target] = [Hook(*hook) for hook in hooks]
    problems = []
    for number, entry in enumerate(entries):
        place = document.place("approvals", "notify", number)
        variable = entry.secret_env or entry.slack_env or ""
        try:
            if not (value := os.environ.get(variable, "").strip()):
                raise ValueError("is not set")
            targets.append(Webhook(entry.webhook, value, place) if entry.webhook else Slack(value, place))
        except ValueError as error:
            whom = "this webhook" if entry.webhook else "Slack"
            problems.append((place, f"nothing is sent to {whom}, since the variable {variable} {error}"))
    return Notifier(targets, classifier.mask, problems)


def notifier_of_file(path: str | os.PathLike[str]) -> Notifier:
    """For a command that answers requests and has no Governor. A policy that is broken tells nobody."""
    from tipstaff._files.yaml import load_document
    from tipstaff._policy.settings import PolicySettings

    path = os.path.expanduser(path)
    try:
        document = load_document(path)
        settings = document.validate(PolicySettings)
        if not settings.approvals.notify:
            return Notifier()
        root = os.path.realpath(os.path.dirname(path))
        classifier = Classifier(settings.classification, root, document.place)
    except (PolicyError, ValueError):
        return Notifier()
    return compile_notifier(document, settings.approvals.notify, classifier)
