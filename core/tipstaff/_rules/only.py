"""An allow's `only`: covers what is known to do no more than read and write the given paths."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tipstaff._reading.effects import Inspector, NotKnown, NotListed, is_whole
from tipstaff._reading.path_index import PathList
from tipstaff._reading.paths import FileUse, PathPattern, has_detour
from tipstaff._reading.profile import Profile
from tipstaff._reading.reading import Reading
from tipstaff._reading.values import LISTS, parts_of
from tipstaff._rules.environment import Environment


class Only:
    command = None
    """It has no pattern. It shares a shell line with other rules through `commands_covered`."""

    def __init__(
        self, reads: Sequence[str], writes: Sequence[str], labelled: Sequence[PathPattern] = ()
    ) -> None:
        """`labelled` are the paths that labels hold back, which git could show under any name."""
        self.reads, self.writes, self._labelled = tuple(reads), tuple(writes), labelled
        writable = PathList(map(PathPattern, writes))
        self._patterns = {"read": PathList((*map(PathPattern, reads), *writable)), "write": writable}

    def covers(self, env: Environment) -> bool:
        return next(self._objections(env.reading), None) is None

    may_match = covers

    def commands_covered(self, env: Environment) -> set[Any]:
        """Those parts of the call's shell lines that it covers."""
        return {part for part, why in self._of_commands(env.reading) if why is None}

    def why_not(self, env: Environment) -> list[str]:
        """For the operator: a sentence for each command or path that it leaves uncovered."""
        objections = self._objections(env.reading)
        return list(
            dict.fromkeys(f"`{part.operation}`: {why}" if part else str(why) for part, why in objections)
        )

    def hints(self, env: Environment) -> dict[Any, str]:
        """For the model: what is in the way of each command, or under None of a file tool's call."""
        return {part: str(why) for part, why in self._objections(env.reading) if type(why) is NotKnown}

    def may_cover(self, profile: Profile) -> bool:
        """False for a tool that always writes, where nothing may be written."""
        always_writes = profile.writes and set(profile.reads) <= set(profile.writes)
        return bool(self.writes or not always_writes or profile.operation or profile.command)

    def at_fault(self, env: Environment) -> list[str]:
        """The arguments of a file tool whose paths it does not cover."""
        reading = env.reading
        names = () if reading.known_files is None else reading.profile._paths
        return [name for name in names if self._objection(reading.files_of(name), Inspector(reading.root))]

    def _objections(self, reading: Reading) -> Iterator[tuple[Any, NotKnown]]:
        if reading.is_known_shell and (reading.scripts or reading.args.get("restart") is True):
            yield from ((part, why) for part, why in self._of_commands(reading) if why)
        elif not (files := reading.known_files):
            yield None, NotListed("the tool is not known to do nothing but read and write files")
        elif why := self._objection(files, Inspector(reading.root)):
            yield None, why
        elif any(
            has_detour(str(each)) for name in reading.profile.writes for each in parts_of(reading.value(name))
        ):
            yield None, NotKnown("it may make a folder that its path leaves by `..`")

    def _of_commands(self, reading: Reading) -> list[tuple[Any, NotKnown | None]]:
        """Kept for the one call, since the wording of a refusal asks again."""
        if self not in reading._parsed:
            reading._parsed[self] = list(self._judge_commands(reading))
        return list(reading._parsed[self])

    def _judge_commands(self, reading: Reading) -> Iterator[tuple[Any, NotKnown | None]]:
        from tipstaff._reading.shell.effects import LineEffects

        inspector = Inspector(reading.root)
        # The scripts leave out a null in a list of words, of which a tool may make anything.
        has_gap = any(_has_gap(reading.value(name)) for name in reading.profile.command)
        gap = NotKnown("its list holds a null") if has_gap else None
        for script in reading.scripts if reading.is_known_shell else ():
            line = LineEffects(script, reading.root, self._labelled)
            of_all = gap or self._objection(line.inputs(), inspector)
            for part in script.parts:
                yield part, of_all or self._objection(line.uses_of(part), inspector)

    def _objection(self, uses: Iterable[FileUse], inspector: Inspector) -> NotKnown | None:
        try:
            for use in uses:
                for place in inspector.places(use):
                    whole = is_whole(use, place)
                    near = self._patterns[use.access].near(place, inspector.root)
                    patterns = (pattern for pattern in near if not whole or _is_open_ended(pattern))
                    if not any(pattern.covers(place, inspector.root) for pattern in patterns):
                        return NotListed(f"it {use.access}s {'all of ' * whole}{place.target}")
                inspector.check_write(use)
        except NotKnown as reason:
            return reason
        return None


def _has_gap(value: Any) -> bool:
    return isinstance(value, LISTS) and any(item is None or _has_gap(item) for item in value)


def _is_open_ended(pattern: PathPattern) -> bool:
    """Such a pattern covers all that lies in a folder which it covers."""
    return pattern.text.endswith(("**", "/")) and pattern.text != "/"
