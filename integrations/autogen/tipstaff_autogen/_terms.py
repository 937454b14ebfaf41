"""Who governs a tool and under which names, and how that is written into a dumped component."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

from autogen_core import ComponentModel
from pydantic import BaseModel, ConfigDict

from tipstaff import Governor, PolicyError
from tipstaff.integration import ToolGate, as_governor, refuse_edit
from tipstaff_autogen._results import essence

GovernorOrPath = Governor | str | os.PathLike[str]
Rebind = Callable[[dict[str, Any]], Mapping[str, Any]]
_dumped: WeakKeyDictionary[Governor, str] = WeakKeyDictionary()


class GovernedConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    inner: ComponentModel
    policy: str | None = None
    governor: str | None = None
    """Names a `Governor` in the process that dumped it. Its approver and providers are in no file."""
    agent: str | None = None
    session: str | None = None
    plugin: str | None = None
    server: str | None = None


class Terms(NamedTuple):
    governor: Governor
    policy: str | None
    """The policy's path, where the governor was made from nothing else."""
    names: Mapping[str, Any]
    """Those of agent, session, plugin and server that were given."""
    is_inner: bool = False
    """Another gate judges the call first, and would not see an edit."""

    @classmethod
    def of(cls, governor: GovernorOrPath, **names: str | None) -> Self:
        opened = as_governor(governor)
        path = None if isinstance(governor, Governor) else os.path.abspath(os.path.expanduser(governor))
        return cls(opened, path, {key: name for key, name in names.items() if name is not None})

    @classmethod
    def load(cls, config: GovernedConfig) -> Self:
        living = (governor for governor, key in list(_dumped.items()) if key == config.governor)
        governor = config.policy or next(living, None)
        if governor is None:
            raise PolicyError(
                f"{config.inner.label or config.inner.provider} was governed by a Governor that is not in "
                "this process; to load it anywhere, give `govern` the policy's path before dumping"
            )
        return cls.of(
            governor, agent=config.agent, session=config.session, plugin=config.plugin, server=config.server
        )

    def dump(self, inner: ComponentModel) -> GovernedConfig:
        key = None if self.policy else _dumped.setdefault(self.governor, os.urandom(16).hex())
        return GovernedConfig(inner=inner, policy=self.policy, governor=key, **self.names)

    def after(self, earlier: "Terms") -> Self:
        """For what this governor already governs: the earlier names hold unless they are given again."""
        if earlier.governor is not self.governor:
            return self
        return self._replace(names={**earlier.names, **self.names})

    def covers(self, earlier: "Terms") -> bool:
        """Whether a gate on these terms can stand in for the earlier one."""
        return earlier.governor is self.governor and earlier.names.items() <= self.names.items()

    def rebinding(self, rebind: Rebind) -> Rebind:
        return refuse_edit if self.is_inner else rebind

    def gate(
        self,
        name: str,
        schema: Mapping[str, Any],
        description: str,
        annotations: Mapping[str, Any] | None,
        own_name: str,
    ) -> ToolGate:
        return ToolGate(
            self.governor,
            name,
            schema=schema,
            description=description,
            annotations=annotations,
            own_name=own_name,
            essence=essence,
            **self.names,
        )
