"""Guards what a server sends outside any call's result: resources, prompts, errors and notices."""

from tipstaff._classification.redaction import Withheld
from tipstaff._engine.engine import Engine
from tipstaff._engine.running import mark_untrusted
from tipstaff._mcp.content import closed, opened
from tipstaff._mcp.messages import Json, failure

# The client must be able to send these back, though some look like secrets by their names.
_PROTOCOL = ("progressToken", "requestState", "inputRequests", "nextCursor", "taskId")


class Screen:
    def __init__(self, engine: Engine, session: str) -> None:
        self._engine, self._session = engine, session

    def redacted(self, body: Json) -> Json:
        """As the policy redacts a result with no label. Raises `Withheld`."""
        kept = {name: body[name] for name in _PROTOCOL if name in body}
        rest = opened({name: value for name, value in body.items() if name not in kept})
        assessment = self._engine.current_policy().classifier.for_result(None, ())
        return closed(assessment.redact(rest).value) | kept

    def reply(self, reply: Json) -> Json:
        try:
            return {kind: self.redacted(body) for kind, body in reply.items()}
        except Withheld as why:
            return failure(
                str(why).replace("The tool ran, but Tipstaff withheld its", "Tipstaff withheld the")
            )

    @property
    def has_labels(self) -> bool:
        policy = self._engine.current_policy()
        settings = policy.settings.classification
        return bool(settings.labels or settings.unlabelled != "allow" or policy.providers.ask_labels)

    def mark_session(self, source: str) -> None:
        """Note that the session has read untrusted content. Raises `StateError`, and then none is shown."""
        mark_untrusted(self._engine.store, "", self._session, source)
