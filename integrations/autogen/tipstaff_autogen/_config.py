"""A governed tool or workbench as a dumped component."""

import os
from typing import Self
from weakref import WeakKeyDictionary

from autogen_core import ComponentModel
from pydantic import BaseModel, ConfigDict

from tipstaff import Governor, PolicyError
from tipstaff.integration import Terms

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

    @classmethod
    def of(cls, inner: ComponentModel, terms: Terms) -> Self:
        key = None if terms.path else _dumped.setdefault(terms.governor, os.urandom(16).hex())
        return cls(inner=inner, policy=terms.path, governor=key, **terms.names)

    def terms(self) -> Terms:
        living = (governor for governor, key in list(_dumped.items()) if key == self.governor)
        if (governor := self.policy or next(living, None)) is None:
            raise PolicyError(
                f"{self.inner.label or self.inner.provider} was governed by a Governor that is not in "
                "this process; to load it anywhere, give `govern` the policy's path before dumping"
            )
        return Terms(governor, agent=self.agent, session=self.session, plugin=self.plugin, server=self.server)
