"""Who is asking: tokens, browser sessions, and the brake on wrong guesses. Only hashes are stored."""

import hmac
import secrets
import time
from base64 import urlsafe_b64encode
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from typing import Literal, NamedTuple

from tipstaff._audit.record import EventRecord, event
from tipstaff._console.entries import Data, Entries
from tipstaff._console.refusal import Refusal
from tipstaff._errors import TipstaffError
from tipstaff._state.store import Store

Role = Literal["admin", "reviewer", "device"]

SESSION_SECONDS = 12 * 3600
_MOST_GROUPS = 50
_GROUP_LENGTH = 200
_REPEAT_SECONDS = 60


class Person(NamedTuple):
    """A token's holder, which for the role `device` is a machine."""

    name: str
    role: Role
    groups: tuple[str, ...] = ()
    created: float | None = None
    """When the token was made. None for one from the environment."""

    def holds(self, token: "Person") -> bool:
        """A stored token may have the name of one from the environment."""
        return (self.name, self.created) == (token.name, token.created)


Check = Callable[[Person, list[Person]], None]
"""Is given a token and all tokens, within the compare-and-swap that changes it. It raises to stop that."""


def variable_for(role: Role) -> str:
    return f"TIPSTAFF_{role.upper()}_TOKEN"


def digest(secret: str) -> str:
    """A fast hash is enough, since the secrets that are stored are 256 random bits."""
    return sha256(secret.encode("utf-8", "surrogatepass")).hexdigest()


class Access:
    def __init__(self, store: Store, given: Mapping[Role, str], *, for_org: bool) -> None:
        """`given` holds the tokens from the environment. Each is named for its role and is never stored."""
        # A local console's admin must not become the org's when the two come to share a database.
        self._realm = "org" if for_org else "local"
        self._tokens, self._sessions = Entries(store, "tokens"), Entries(store, "session")
        self._given = {digest(token): Person(role, role) for role, token in given.items()}
        if len(self._given) < len(given):
            raise TipstaffError(f"{variable_for('admin')} and {variable_for('device')} must differ")

    def given(self, token: str) -> Person | None:
        """The holder of a token from the environment. It needs no store."""
        return self._given.get(digest(token))

    def holder(self, token: str) -> Person | None:
        return self._holders().get(digest(token))

    def tokens(self) -> list[Person]:
        return self._listed(self._stored())

    def issue(self, name: str, role: Role, by: str, groups: Sequence[str] = (), seed: str = "") -> str:
        """For a minute, a repeat with the same secret `seed` gives the same token again."""
        key, now = (seed or secrets.token_urlsafe(32)).encode(), time.time()
        grouped = {"groups": checked_groups(groups, role)} if groups else {}

        def made_at(moment: float) -> str:
            secret = hmac.digest(key, repr((name, role, grouped, moment)).encode(), "sha256")
            return f"tipstaff_{urlsafe_b64encode(secret).decode().rstrip('=')}"

        token = made_at(now)

        def add(old: Data | None) -> tuple[Data, EventRecord] | None:
            nonlocal token
            tokens = old["tokens"] if old else {}
            for held in self._listed(tokens):
                if held.name.casefold() != name.casefold():
                    continue
                if held.created and now - held.created < _REPEAT_SECONDS:
                    token = made_at(held.created)
                    if digest(token) in tokens:
                        return None
                raise Refusal(409, f"a token named {name!r} already exists")
            added = {digest(token): {"name": name, "role": role, "created": now, **grouped}}
            return {"tokens": tokens | added}, event("token_issued", by, token=name, role=role, **grouped)

        self._tokens.update_audited(self._realm, add)
        return token

    def set_groups(self, name: str, groups: Sequence[str], by: str, check: Check | None = None) -> None:
        def change(old: Data | None) -> tuple[Data, EventRecord]:
            tokens = old["tokens"] if old else {}
            for key, held in tokens.items():
                if held["name"] != name:
                    continue
                if key in self._given:
                    raise Refusal(409, f"this token is also in {variable_for(self._given[key].role)}")
                new = checked_groups(groups, held["role"])
                if check:
                    check(_person(held), self._listed(tokens))
                changed = event("groups_changed", by, token=name, groups=new, before=list(_groups(held)))
                return {"tokens": tokens | {key: {**held, "groups": new}}}, changed
            if any(person.name == name for person in self._given.values()):
                raise Refusal(409, "a token from the environment has no groups; make one for each person")
            raise Refusal(404, f"no token is named {name!r}")

        self._tokens.update_audited(self._realm, change)

    def revoke(self, name: str, by: str, check: Check | None = None) -> None:
        also_given = [
            self._given[key]
            for key, held in self._stored().items()
            if held["name"] == name and key in self._given
        ]

        def remove(old: Data | None) -> tuple[Data, EventRecord]:
            tokens = old["tokens"] if old else {}
            kept = {key: held for key, held in tokens.items() if held["name"] != name}
            for key in tokens.keys() - kept.keys():
                if check:
                    check(_person(tokens[key]), self._listed(tokens))
                return {"tokens": kept}, event("token_revoked", by, token=name)
            for person in self._given.values():
                if person.name == name:
                    raise Refusal(409, f"this token comes from {variable_for(person.role)}; change it there")
            raise Refusal(404, f"no token is named {name!r}")

        self._tokens.update_audited(self._realm, remove)
        if also_given:
            variable = variable_for(also_given[0].role)
            raise Refusal(
                409, f"this token is also in {variable}, so it works until you restart without that"
            )

    def sign_in(self, token: str) -> str:
        """A new session's cookie. The session lasts only as long as its token is good."""
        cookie = secrets.token_urlsafe(32)
        session = {"token": _bound(cookie, digest(token)), "until": time.time() + SESSION_SECONDS}
        self._sessions.update(digest(cookie), lambda _: session)
        return cookie

    def signed_in(self, cookie: str) -> Person | None:
        if session := self._sessions.get(digest(cookie)):
            for key, person in self._holders().items():
                if _bound(cookie, key) == session["token"]:
                    return person
        return None

    def sign_out(self, cookie: str) -> None:
        self._sessions.update(digest(cookie), lambda _: None)

    def _stored(self) -> dict[str, Data]:
        stored = self._tokens.get(self._realm)
        return stored["tokens"] if stored else {}

    def _listed(self, stored: Mapping[str, Data]) -> list[Person]:
        return [*self._given.values(), *map(_person, stored.values())]

    def _holders(self) -> dict[str, Person]:
        return {key: _person(held) for key, held in self._stored().items()} | self._given


def _person(held: Data) -> Person:
    return Person(held["name"], held["role"], _groups(held), held["created"])


def _groups(held: Data) -> tuple[str, ...]:
    return tuple(held.get("groups", ()))


def checked_groups(groups: Sequence[str], role: Role) -> list[str]:
    """Each group once. Like a rule's `approvers`, this ignores letter case and surrounding space."""
    names: dict[str, str] = {}
    for name in map(str.strip, groups):
        if not (0 < len(name) <= _GROUP_LENGTH and name.isprintable() and "," not in name):
            raise Refusal(422, f"a group's name is 1 to {_GROUP_LENGTH} visible characters, with no comma")
        names.setdefault(name.casefold(), name)
    if names and role == "device":
        raise Refusal(422, "a device token answers no requests, so it takes no groups")
    if len(names) > _MOST_GROUPS:
        raise Refusal(422, f"a token has at most {_MOST_GROUPS} groups")
    return list(names.values())


def form_key(cookie: str) -> str:
    """What a session's forms must carry, so that another site cannot post them."""
    return _bound(cookie, "form")


def _bound(cookie: str, text: str) -> str:
    """Keyed by the cookie, so the database gives no way to test guesses at a token that a person chose."""
    return hmac.new(cookie.encode(), text.encode(), "sha256").hexdigest()


class Brake:
    """Delays the answer to repeated wrong tokens from one address. A right token is never delayed."""

    FREE_FAILURES = 5
    LONGEST_SECONDS = 1.0
    _FORGET_SECONDS = 300
    _ADDRESSES = 10_000

    def __init__(self) -> None:
        self._failures: OrderedDict[str, tuple[int, float]] = OrderedDict()

    def fail(self, address: str) -> float:
        """Count a failure, and say how many seconds to hold its answer."""
        now = time.monotonic()
        count, last = self._failures.pop(address, (0, now))
        count = 1 if now - last > self._FORGET_SECONDS else count + 1
        self._failures[address] = count, now
        if len(self._failures) > self._ADDRESSES:
            self._failures.popitem(last=False)
        return min(self.LONGEST_SECONDS, max(0, count - self.FREE_FAILURES) * 0.2)
