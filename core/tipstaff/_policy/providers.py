"""Finds, checks and asks third-party providers.

pluggy registers and validates them, but each hook function is called directly: a pluggy call would hide
which provider said what, and would let a wrapper rewrite the others' answers.
"""

import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from importlib.metadata import EntryPoint, entry_points
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import pluggy

from tipstaff._arguments.snapshot import Snapshot
from tipstaff._call import Call
from tipstaff._errors import PolicyError, suggestion
from tipstaff._files.document import Document
from tipstaff._reading.profile import Profile, ProfileTable, tightening
from tipstaff._rules import hook
from tipstaff._rules.index import RuleIndex
from tipstaff._rules.provided import Rule, RuleSet

if TYPE_CHECKING:
    from tipstaff._policy.settings import ProviderSettings

BUILT_IN = ("policy", "overlay", "org")
HOOKS = tuple(name for name in vars(hook) if name.startswith("tipstaff_"))


class ProviderError(Exception):
    """A provider raised, or returned nonsense."""


class _Hook(NamedTuple):
    provider: str
    is_named: bool
    name: str
    implementation: pluggy.HookImpl

    def __call__(self, read: Callable[[Any], Any], **given: object) -> Any:
        try:
            return read(self.implementation.function(*(given[name] for name in self.implementation.argnames)))
        except Exception as error:
            raise ProviderError(
                f"{self.name} of the provider {self.provider!r} failed: {type(error).__name__}: {error}"
            ) from error


class Providers:
    def __init__(
        self, document: Document, settings: "ProviderSettings", given: Sequence[object] | None
    ) -> None:
        manager = pluggy.PluginManager(hook.PROJECT)
        manager.add_hookspecs(hook)
        named = set() if given is None else _register(manager, document, settings, given)

        def implementing(name: str) -> list[_Hook]:
            found = sorted(getattr(manager.hook, name).get_hookimpls(), key=lambda each: each.plugin_name)
            return [_Hook(each.plugin_name, each.plugin_name in named, name, each) for each in found]

        self._rules, self._labels = implementing("tipstaff_rules"), implementing("tipstaff_labels")
        self.has_rules = bool(self._rules)
        self.ask_labels = self._ask_labels if self._labels else None
        self.sinks = [partial(_send, sink, "record") for sink in implementing("tipstaff_audit")]
        self.listeners = [
            (each.provider, partial(_send, each, "event")) for each in implementing("tipstaff_approval")
        ]
        try:
            self.detectors = [found for each in implementing("tipstaff_detectors") for found in each(_listed)]
            self.profiles = [
                (each(_profiles if each.is_named else _tightening_profiles), each.is_named)
                for each in implementing("tipstaff_profiles")
            ]
        except ProviderError as error:
            raise document.error(("providers",), str(error)) from error

        self.has_unnamed_profiles = not all(is_named for _, is_named in self.profiles)

    def rules(self, call: Call) -> Sequence[tuple[str, bool, list[RuleIndex]]]:
        """For each provider: its name, whether the policy names it, and its rules for this call."""
        return [
            (each.provider, each.is_named, [rules._index for rules in each(_rule_sets, call=_copy(call))])
            for each in self._rules
        ]

    def _ask_labels(self, call: Call, asset: object) -> list[tuple[str, bool]]:
        return [
            (label, each.is_named)
            for each in self._labels
            for label in each(_labels, call=_copy(call), asset=asset)
        ]


def _copy(call: Call) -> Call:
    """A provider that changes its copy changes nothing that is judged."""
    return call._replace(args=Snapshot(call.args).value, context=Snapshot(call.context).value)


def _send(receiver: _Hook, parameter: str, value: object) -> None:
    receiver(lambda answer: None, **{parameter: value})


def _listed(answer: Any) -> list[Any]:
    if isinstance(answer, str | bytes | Mapping):
        raise TypeError(f"it returned {type(answer).__name__}, not a list")
    return [] if answer is None else list(answer)


def _rule_sets(answer: object) -> list[RuleSet]:
    items = [answer] if isinstance(answer, Rule | RuleSet) else _listed(answer)
    sets = [item for item in items if isinstance(item, RuleSet)]
    if loose := [item for item in items if not isinstance(item, RuleSet)]:
        sets.append(RuleSet(loose))
        sets[-1]._index.is_reused = False
    return sets


def _labels(answer: object) -> list[str]:
    labels = [answer] if isinstance(answer, str) else _listed(answer)
    if not all(isinstance(label, str) for label in labels):
        raise TypeError("a label is text")
    return labels


def _profiles(answer: Any, adjust: Callable[[Profile], Profile] = lambda profile: profile) -> ProfileTable:
    profiles = {} if answer is None else dict(answer)
    if not all(isinstance(profile, Profile) for profile in profiles.values()):
        raise TypeError("it must map tool names to Profile objects")
    return ProfileTable({name: adjust(profile) for name, profile in profiles.items()})


def _tightening_profiles(answer: object) -> ProfileTable:
    return _profiles(answer, tightening)


def _register(
    manager: pluggy.PluginManager, document: Document, settings: "ProviderSettings", given: Sequence[object]
) -> set[str]:
    """Add the given and the installed providers. Returns those that the program or the policy names."""
    for name in settings.disable:
        if name in BUILT_IN or name in settings.require:
            why = "is built in" if name in BUILT_IN else "is also required"
            raise document.error(
                ("providers", "disable"), f"the provider {name!r} {why}, so it cannot be disabled"
            )
    for provider in given:
        name = base = getattr(provider, "__name__", type(provider).__name__)
        while manager.has_plugin(name):
            name = f"{base}-{len(manager.get_plugins()) + len(name)}"
        _add(manager, name, provider)
    named = {name for name, _ in manager.list_name_plugin()}.union(settings.require)
    present = {*BUILT_IN, *(name for name, _ in manager.list_name_plugin())}
    for point in _installed():
        if point.name not in settings.disable:
            present.add(point.name)
            provider = _load(point)
            if not any(provider is other for other in given):
                _add(manager, point.name, provider)
    for name in settings.require:
        if name not in present:
            raise document.error(
                ("providers", "require"), f"the provider {name!r} is not installed{suggestion(name, present)}"
            )
    return named


def _load(point: EntryPoint) -> object:
    try:
        provider = point.load()
        return provider() if inspect.isclass(provider) else provider
    except Exception as error:
        raise PolicyError(
            f"the provider {point.name!r} ({point.value}) cannot be loaded: {type(error).__name__}: {error}; "
            "fix it, or list it in providers.disable"
        ) from error


def _add(manager: pluggy.PluginManager, name: str, provider: object) -> None:
    if inspect.isroutine(provider):
        provider = type(name, (), {provider.__name__: staticmethod(provider)})()
    elif isinstance(provider, SimpleNamespace):  # pluggy needs to hash it.
        provider = type(name, (), {key: staticmethod(value) for key, value in vars(provider).items()})()
    try:
        if inspect.isclass(provider):
            raise ValueError("pass an instance, not the class")
        if manager.has_plugin(name):
            raise ValueError("another provider has the same name")
        _check_hooks(manager, provider)
        manager.register(provider, name)
        manager.check_pending()
    except (ValueError, pluggy.PluginValidationError) as error:
        raise PolicyError(f"the provider {name!r} cannot be used: {' '.join(str(error).split())}") from None


def _check_hooks(manager: pluggy.PluginManager, provider: object) -> None:
    found = False
    for name in dir(provider):
        if (options := manager.parse_hookimpl_opts(provider, name)) is None:
            if name.startswith("tipstaff_") and inspect.isroutine(getattr(provider, name)):
                raise ValueError(f"{name} lacks @hookimpl, so it would never be asked")
            continue
        found = True
        if (wanted := options.get("specname") or name) not in HOOKS:
            raise ValueError(f"unknown hook {wanted!r}{suggestion(wanted, HOOKS)}")
        if options.get("wrapper") or options.get("hookwrapper"):
            raise ValueError(f"{name} is a wrapper, which could erase other providers' denies")
        function = getattr(provider, name)
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise ValueError(f"{name} is async, and deciding does not wait")
    if not found:
        raise ValueError(f"it has none of the hooks {', '.join(HOOKS)}")


def _installed() -> Sequence[EntryPoint]:
    """Reading every package's metadata is slow, so it is done again only once the import path has changed."""
    return _scan(tuple((folder, os.stat(folder).st_mtime_ns) for folder in sys.path if os.path.isdir(folder)))


@lru_cache(maxsize=1)
def _scan(import_path: object) -> Sequence[EntryPoint]:
    return tuple(entry_points(group=hook.PROJECT))
