"""`ToolGate` and `check_names`: `Governance` and `Terms` in the form that takes plain arguments."""

import os
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Mapping
from typing import Any, TypeVar

from tipstaff._approvals.suspension import Suspension
from tipstaff._arguments.binding import Arguments, Rebind, Values
from tipstaff._engine import drivers
from tipstaff._engine.governor import Governor
from tipstaff._integration.governance import BaseGovernance, Shell, declared
from tipstaff._integration.terms import GovernorOrPath, Terms
from tipstaff._reading.profile import Profile

T = TypeVar("T")


def check_names(
    governor: GovernorOrPath,
    *,
    agent: str | None = None,
    session: str | None = None,
    plugin: str | None = None,
    server: str | None = None,
) -> Governor:
    """Refuse an unknown agent or plugin or a wrong name at once, even where there are no tools yet."""
    declared(terms := Terms(governor, agent=agent, session=session, plugin=plugin, server=server), [])
    return terms.governor


class ToolGate(BaseGovernance):
    """One tool under one governor. `run` gets the judged arguments as a mapping, and must use them."""

    def __init__(
        self,
        governor: GovernorOrPath,
        name: str,
        *,
        agent: str | None = None,
        session: str | None = None,
        plugin: str | None = None,
        server: str | None = None,
        schema: Mapping[str, Any] | None = None,
        description: str = "",
        root: str | os.PathLike[str] | None = None,
        profile: Profile | None = None,
        annotations: Mapping[str, Any] | None = None,
        signals: tuple[type[BaseException], ...] = (),
        essence: Callable[[Any], Any] | None = None,
        listed: bool = True,
        own_name: str | None = None,
        definition: Mapping[str, Any] | None = None,
    ) -> None:
        terms = Terms(governor, agent=agent, session=session, plugin=plugin, server=server)
        self.governor = terms.governor
        super().__init__(
            terms,
            name,
            schema=schema,
            description=description,
            own_name=own_name,
            root=root,
            profile=profile,
            annotations=annotations,
            signals=signals,
            stable_part=essence,
            listed=listed,
            definition=definition,
        )

    def session(self, frameworks: str | None = None) -> str:
        """The session of a call made now, given the framework's own id for it, if any."""
        return self._enrolments[0].session(frameworks)

    def call(
        self,
        run: Callable[[Values], T],
        args: Values,
        *,
        session: str | None = None,
        rebind: Rebind | None = None,
        pause: Suspension | None = None,
        shell: Shell | None = None,
    ) -> T:
        return self._drive(drivers.call, run, Arguments(args, rebind), session, lambda _: pause, shell)  # type: ignore[no-any-return]

    async def acall(
        self,
        run: Callable[[Values], Any],
        args: Values,
        *,
        session: str | None = None,
        rebind: Rebind | None = None,
        pause: Suspension | None = None,
        shell: Shell | None = None,
    ) -> Any:
        return await self._drive(drivers.acall, run, Arguments(args, rebind), session, lambda _: pause, shell)

    def astream(
        self,
        run: Callable[[Values], AsyncIterable[T]],
        args: Values,
        *,
        session: str | None = None,
        rebind: Rebind | None = None,
        pause: Suspension | None = None,
        shell: Shell | None = None,
    ) -> AsyncGenerator[T, None]:
        return self._drive(drivers.astream, run, Arguments(args, rebind), session, lambda _: pause, shell)  # type: ignore[no-any-return]
