"""The real tools: those of a module, or those that were recorded as they were governed."""

import inspect
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import redirect_stdout
from importlib import import_module
from operator import attrgetter
from typing import Any

from tipstaff._arguments.names import properties_of
from tipstaff._base.names import bare_name, served_name
from tipstaff._engine.catalogue import KnownTool, recorded_tools
from tipstaff._engine.governor import Governor
from tipstaff._errors import PolicyWarning, TipstaffError
from tipstaff._files.document import Document
from tipstaff._reading.inference import _set, _words
from tipstaff._reading.profile import Profile
from tipstaff._review.sandbox import Sandbox

_INTEGRATIONS = {
    "langchain": "langchain",
    "llama_index": "llamaindex",
    "autogen": "autogen",
    "pydantic_ai.": "pydantic_ai",
    "agents.tool.": "openai_agents",  # A program may have an `agents` of its own.
    "agent_framework.": "agent_framework",
}
"""By how the module of a tool's class begins."""
_LISTED_IN_A_RUN = ("AbstractToolset", "MCPTool")
_SENDS = _set("send post publish forward reply share invite notify tweet transfer pay wire")
_CHANGES = _set(
    "add approve archive assign book buy cancel charge close create delete deploy disable drop edit "
    "enable grant insert kill merge modify move order purchase push put reboot refund remove rename reset "
    "restart revoke schedule sell set stop submit terminate update upload wipe write"
)
_LOOKS = _set(
    "get list read search find lookup look fetch show view describe check count query calculate quote"
)
_RECIPIENTS = _set("to cc bcc recipient recipients channel phone attendees payee iban webhook")
_WRITTEN_BY_STRANGERS = _set(
    "mail mails emails inbox mailbox messages web webpage website comments reviews tweets attachment"
)
_READ_WHOLE = _set("email message page ticket")
"""`read_email` gives a stranger's text, and `get_user_email` only an address."""
_RUNS_CODE = _set("python repl interpreter eval exec executor javascript js jupyter ipython bash powershell")
_CODE = _set("code script program snippet cell shell")
_ALSO_NOUNS = _set("archive book charge order post purchase refund reply schedule share stop transfer tweet")
_ALTERS = _set("clear empty mark purge save")
"""Too slight to ask for a profile, but no look-up."""


def imported_tools(reference: str, server: str | None = None) -> list[KnownTool]:
    """Each is governed by its own integration, under an empty policy, to see what that would record."""
    sandbox = Sandbox(Document({}, "policy"), os.getcwd(), alone=True)
    governor = Governor(sandbox)
    try:
        with redirect_stdout(sys.stderr):
            items = list(_flattened(_attribute(reference)))
            # A tool that is governed already would warn again, and now without the rest of its server.
            with warnings.catch_warnings(action="ignore", category=PolicyWarning):
                for item in items:
                    _govern(item, governor, server)
    except Exception as error:
        cause = error if isinstance(error, TipstaffError) else f"{type(error).__name__}: {error}"
        raise TipstaffError(f"--tools {reference}: {cause}") from None
    if not (known := recorded_tools(sandbox.store)):
        raise TipstaffError(f"--tools {reference}: it holds no tools")
    return known


def _attribute(reference: str) -> Any:
    module, _, attribute = reference.partition(":")
    if not (module and attribute):
        raise TipstaffError("write it as module:attribute, such as app.agent:tools")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    return attrgetter(attribute)(import_module(module.removesuffix(".py").replace("/", ".")))


def _integration(item: object) -> str | None:
    modules = (f"{kind.__module__}." for kind in reversed(type(item).__mro__))
    return next((name for m in modules for start, name in _INTEGRATIONS.items() if m.startswith(start)), None)


def _flattened(given: Any) -> Iterator[Any]:
    if _integration(given) or inspect.isroutine(given):
        yield given
    elif isinstance(given, Iterable) and not isinstance(given, str | bytes):
        for item in given.values() if isinstance(given, Mapping) else given:
            yield from _flattened(item)
    else:
        raise TipstaffError(f"{given!r:.60} is not a tool, a toolkit or a list of them")


def _govern(item: Any, governor: Governor, server: str | None) -> None:
    if (integration := _integration(item)) is None:
        governor.tool(name=server and served_name(server, item.__name__))(item)
        return
    if any(kind.__name__ in _LISTED_IN_A_RUN for kind in type(item).__mro__):
        raise TipstaffError(
            f"{type(item).__name__} lists its tools only in a run; run the agent once, and leave out --tools"
        )
    governed = import_module(f"tipstaff_{integration}").govern(item, governor, server=server)
    if hasattr(governed, "list_tools"):
        import asyncio

        asyncio.run(_list_tools(governed))


async def _list_tools(workbench: Any) -> None:
    """An AutoGen workbench knows its tools only while it runs."""
    async with workbench:
        await workbench.list_tools()


def runs_code(name: str, arguments: Iterable[str]) -> bool:
    """Whether the names suggest an interpreter."""
    words = set(_words(bare_name(name) or name))
    names = {each.lower() for each in arguments}
    has_code = bool(names & _set("script script_text script_body source_code code_blocks"))
    takes_code = bool(_CODE & (words | names))
    watches_a_shell = words in ({"bash", "output"}, {"kill", "bash"})
    return (
        (bool(words & _RUNS_CODE) and not watches_a_shell)
        or has_code
        or (takes_code and bool(words & {"run", "execute"}))
    )


def drafted_profile(known: KnownTool, profile: Profile) -> dict[str, Any] | None:
    """For a tool that seems to act, or to read strangers' text, where nothing yet says what it does."""
    if profile._guards or profile.writes or profile.command or profile.sql:
        return None
    words, arguments = (
        _words(bare_name(known.tool.name) or known.tool.name),
        list(properties_of(known.schema)),
    )
    # A declared profile replaces inference, so it must keep what was inferred.
    drafted: dict[str, Any] = {
        key: list(names) for key in ("reads", "url") if (names := getattr(profile, key))
    }
    if not _seems_to_act(words):
        is_unmarked = profile.returns is None and (profile.url or _seems_to_read_strangers(words))
        return {**drafted, "returns": "untrusted"} if is_unmarked else None
    recipients = [name for name in arguments if _RECIPIENTS.intersection(_words(name)[:1])]
    if _SENDS.intersection(words):
        recipients += [name for name in arguments if _words(name)[-1:] in (["email"], ["address"])]
    ids = [name for name in arguments if _words(name)[-1:] in (["id"], ["ids"]) and name not in recipients]
    drafted |= {"recipients": list(dict.fromkeys(recipients)), "targets": [] if recipients else ids[:1]}
    drafted = {key: names for key, names in drafted.items() if names}
    return drafted if recipients or ids else {**drafted, "acts": True}


def is_plainly_a_recipient(argument: str) -> bool:
    return argument.lower() in ("to", "recipient", "recipients") or _words(argument)[:1] in (["cc"], ["bcc"])


def _seems_to_read_strangers(words: list[str]) -> bool:
    if _set("count address addresses id ids status").intersection(words):
        return False
    if _set("browse scrape crawl").intersection(words):
        return True
    nouns = _WRITTEN_BY_STRANGERS | (_READ_WHOLE if "read" in words or len(words) == 2 else set())
    return bool(_LOOKS.intersection(words) and nouns.intersection(words))


def _seems_to_act(words: list[str]) -> bool:
    """The first verb of each clause decides: `crm_delete_list` acts, and `list_delete_jobs` does not."""
    if not _LOOKS.intersection(words):
        return bool((_SENDS | _CHANGES).intersection(words))
    verbs = _LOOKS | ((_SENDS | _CHANGES) - _ALSO_NOUNS)
    starts = [0, *(place for place, word in enumerate(words) if word in ("and", "or"))]
    firsts = {next((word for word in words[start:] if word in verbs), None) for start in starts}
    return bool(firsts & (verbs - _LOOKS))


def only_looks(name: str) -> bool:
    words = _words(bare_name(name) or name)
    return (
        bool(_LOOKS.intersection(words))
        and not (_SENDS | _CHANGES).intersection(words[:1])
        and not {"and", "or", *_ALTERS}.intersection(words)
        and not _seems_to_act(words)
    )
