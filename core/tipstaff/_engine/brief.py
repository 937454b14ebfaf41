"""The engine of a process that lives for one event, as a hook's does."""

from typing import TYPE_CHECKING

from tipstaff._engine.catalogue import recorded_tools
from tipstaff._engine.engine import Engine
from tipstaff._files.document import Document
from tipstaff._org.opening import open_org
from tipstaff._org.source import GovernedTool, OrgSource
from tipstaff._policy.policy import Policy

if TYPE_CHECKING:
    from tipstaff._org.settings import OrgSettings


class BriefEngine(Engine):
    def _open_org(self, settings: "OrgSettings | None") -> OrgSource | None:
        return open_org(settings, self.root, self.store, is_brief=True)

    def _load(self, document: Document, content: bytes) -> Policy:
        policy = super()._load(document, content)
        if policy.org is not None:
            policy.org.tools = self._tools_of_its_agent
        return policy

    def _tools_of_its_agent(self) -> set[GovernedTool]:
        """A console lists what the latest process reports, so that includes the earlier ones' tools."""
        used = self.catalogue.in_use()
        agents = {agent for _, agent, _ in used}
        return used.union(each.tool[:3] for each in recorded_tools(self.store) if each.tool.agent in agents)
