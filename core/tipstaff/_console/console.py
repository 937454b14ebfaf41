"""The parts of one running console."""

import secrets
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from tipstaff._approvals.ticket import Ticket
from tipstaff._console.access import Access, Brake, Role, digest
from tipstaff._console.desk import Desk, LocalDesk
from tipstaff._console.feed import Feed
from tipstaff._console.fleet import Fleet
from tipstaff._console.publisher import CONSOLE, Publisher
from tipstaff._console.refusal import Refusal
from tipstaff._console.relay_desk import RelayDesk
from tipstaff._console.reports import Agent
from tipstaff._console.strangers import Strangers
from tipstaff._state.store import Store


class Org(NamedTuple):
    publisher: Publisher
    feed: Feed
    fleet: Fleet
    desk: RelayDesk
    strangers: Strangers

    @classmethod
    def open(cls, store: Store, id: str, folder: Path, lifetime: float) -> "Org":
        publisher = Publisher(store, id, folder, lifetime)
        store.log.index_names()
        fleet, desk = Fleet(store, publisher), RelayDesk(store, publisher)
        return cls(publisher, Feed(publisher), fleet, desk, Strangers())

    def agent(self, name: str) -> Agent:
        if found := self.fleet.agents(self.publisher.latest.document, name):
            return found[0]
        raise Refusal(404, f"no agent named {name!r} has reported to this console")

    def check_id(self, id: str | None) -> None:
        if id not in (None, self.publisher.org):
            raise Refusal(404, f"this console serves org {self.publisher.org!r}, not {id!r}")


class Console:
    def __init__(
        self,
        store: Store,
        org: Org | None,
        tokens: Mapping[Role, str],
        announce: Callable[[Ticket], None] | None = None,
    ) -> None:
        """Without an org it serves the approvals and the log of `store`, and may `announce` its answers."""
        self.store, self.org = store, org
        self.access, self.brake = Access(store, tokens, for_org=org is not None), Brake()
        if org:
            org.fleet.tokens = self.access.tokens
        self.desk: Desk = org.desk if org else LocalDesk(store, announce)
        # Browsers share cookies between the ports of one host, so two consoles there need two names.
        self.cookie = f"tipstaff_{digest(org.publisher.org if org else store.name)[:8]}"

    def first_tokens(self) -> dict[Role, str]:
        """Make a token for each role that is needed and has none."""
        tokens = self.access.tokens()
        roles, names = {token.role for token in tokens}, {token.name.casefold() for token in tokens}
        needed: list[Role] = ["admin", "device"] if self.org else ["admin"]
        return {
            role: self.access.issue(
                f"{role}-{secrets.token_hex(2)}" if role in names else role, role, CONSOLE
            )
            for role in needed
            if role not in roles
        }
