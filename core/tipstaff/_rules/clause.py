"""A rule's `if` or `unless`, with the doubt rule."""

from typing import TYPE_CHECKING

from tipstaff._rules.environment import Environment

if TYPE_CHECKING:
    from tipstaff._rules.cel.expression import Expression


class Clause:
    command = None
    """It shares no shell line with other rules, as a `Condition` may."""

    def __init__(self, keyword: str, text: str) -> None:
        try:
            from tipstaff._rules.cel.expression import compile_expression
        except ImportError as error:
            raise ValueError(f"it needs `pip install 'tipstaff[cel]'` ({error})") from None
        self.keyword, self._wanted = keyword, keyword == "if"
        self.expression: Expression = compile_expression(text.strip())

    def __str__(self) -> str:
        return " ".join([self.keyword, *map(str.strip, self.expression.text.splitlines())])

    def covers(self, env: Environment) -> bool:
        return self._outcome(env) is self._wanted

    def may_match(self, env: Environment) -> bool:
        return self._outcome(env) is not (not self._wanted)

    def known(self, env: Environment) -> bool | str | None:
        """What the expression gave, if it was needed for this call."""
        return env.moment.outcomes.get(self.expression.text) if env.moment else None

    def _outcome(self, env: Environment) -> bool | str:
        if (outcome := self.known(env)) is None:
            assert env.moment is not None
            outcome = env.moment.outcomes[self.expression.text] = self.expression.outcome(env)
        return outcome
