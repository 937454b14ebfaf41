"""One expression, compiled once. It gives true, false, or the cause of its doubt."""

import re
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, NoReturn

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from tipstaff._errors import suggestion
from tipstaff._rules.cel import tree
from tipstaff._rules.cel.reader import Reader
from tipstaff._rules.cel.rewrite import NOT_A_NUMBER, READ, Rewriter
from tipstaff._rules.environment import Doubt, Environment

_DATA = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
_VARIABLES = {
    "args": _DATA,
    "context": _DATA,
    "agent": cel.Type.STRING,
    "tool": cel.Type.STRING,
    "now": cel.Type.TIMESTAMP,
    "seen": cel.Type.Map(cel.Type.STRING, cel.Type.Map(cel.Type.DYN, cel.Type.DYN)),
}
_CHARACTERS, _MESSAGE = 10_000, 400
_STATUS = re.compile(r"\A[A-Z_]+: (?:ERROR: <input>:[-\d:]+ )?| \(in container ''\)| \[[A-Z_]+\]\Z")
_UNDECLARED = re.compile(r"undeclared reference to '([^'.]+)")
_NO_OVERLOAD = re.compile(r"No matching overloads found : [_@]?(.+?)_?\((\w+), (\w+)\)")
_TYPES = {"int64": "int", "uint64": "uint", "null_type": "null"}

_reader: ContextVar[Reader] = ContextVar("tipstaff_reader")


class Expression:
    def __init__(self, text: str) -> None:
        """Raises `ValueError` for what could never be true or false."""
        if len(text) > _CHARACTERS:
            raise ValueError(f"longer than the limit of {_CHARACTERS:,} characters")
        checker, runner = _environments()
        rewriter = Rewriter()
        try:
            checked = checker.compile(text.encode().decode())
            rewritten = rewriter.rewritten(tree.from_checked(checked.serialize()), {})
        except RuntimeError as error:
            raise ValueError(_compile_problem(str(error))) from None
        if (kind := checked.return_type()) not in (cel.Type.BOOL, cel.Type.DYN):
            raise ValueError(f"it gives {kind.name().lower()}, where true or false is needed")
        try:
            self._program = runner.deserialize(tree.as_parsed(rewritten))
        except RuntimeError:
            raise ValueError("it is nested too deeply; split it into several rules") from None
        self.text, self.reads, self.calls = text, rewriter.reads, rewriter.calls
        self.variables = rewriter.variables & _VARIABLES.keys()
        for path, use, _ in self.reads:
            if path[0] == "seen" and (len(path) < 2 or path[1] is None):
                raise ValueError("`seen` needs a name from `remember`, as in `seen.order`")
            if path[0] == "seen" and len(path) == 2 and use == "has":
                raise ValueError(
                    f"`seen.{path[1]}` is always there; test `KEY in seen.{path[1]}`, or its size"
                )
        for call in self.calls:
            _check_literal(call, runner)

    def outcome(self, env: Environment) -> bool | str:
        call, moment = env.call, env.moment
        assert moment is not None
        # A name that the library would cut short is left out, which is doubt.
        names = ("agent", call.agent), ("tool", call.tool)
        data: dict[str, Any] = {
            name: text for name, text in names if name in self.variables and text.isprintable()
        }
        if "now" in self.variables:
            data["now"] = datetime.fromtimestamp(moment.now, UTC)
        token = _reader.set(reader := Reader(self.reads, call, moment.seen))
        try:
            result = self._program.eval(data=data)
            # An error is a value too, whose text is truthy.
            if type(value := result.value()) is not bool:
                is_error = result.type() == cel.Type.ERROR
                value = (
                    _cause(value)
                    if is_error
                    else f"it gives {result.type().name().lower()}, not true or false"
                )
        except RuntimeError as error:
            value = _cause(str(error))
        finally:
            _reader.reset(token)
        if reader.fault is not None:
            raise reader.fault
        return value  # type: ignore[no-any-return]


compile_expression = lru_cache(maxsize=4096)(Expression)


@cache
def _environments() -> tuple[cel.Env, cel.Env]:
    """One checks what was written. The other runs it as rewritten, and alone knows the added functions."""

    def not_a_number() -> NoReturn:
        raise Doubt("a calculation gives NaN")

    def read(number: int, keys: list[Any]) -> Any:
        return _reader.get().read(number, keys)

    added = [
        cel.FunctionDecl(READ, [cel.Overload(READ, cel.Type.DYN, [cel.Type.INT, cel.Type.LIST], impl=read)]),
        cel.FunctionDecl(NOT_A_NUMBER, [cel.Overload(NOT_A_NUMBER, cel.Type.DYN, [], impl=not_a_number)]),
    ]
    return (
        cel.NewEnv(variables=_VARIABLES, extensions=[ext_strings.ExtStrings()]),
        cel.NewEnv(variables=_VARIABLES, extensions=[ext_strings.ExtStrings()], functions=added),
    )


def _check_literal(call: tree.Apply, runner: cel.Env) -> None:
    """Try a time zone, a pattern, a time or a duration that is written out. The library waits for a call."""
    if not (call.args and isinstance(literal := call.args[-1], tree.Constant) and literal.text is not None):
        return
    if call.function.startswith("get"):
        call = call._replace(args=[tree.Name("now"), literal])
    elif call.function == "matches":
        call = call._replace(args=[literal, literal])
    elif call.function not in ("timestamp", "duration"):
        return
    result = runner.deserialize(tree.as_parsed(call)).eval(data={"now": datetime.now(UTC)})
    if result.type() == cel.Type.ERROR:
        hints = {"timestamp": "", "matches": "", "duration": "; write it as 90m or 24h"}
        hint = hints.get(call.function, "; it must be in the system's tzdata")
        raise ValueError(f"{call.function}({literal.text!r:.80}): {_cause(result.value())}{hint}")


def _compile_problem(error: str) -> str:
    problem = _STATUS.sub("", error.partition("\n")[0])
    if unknown := _UNDECLARED.search(problem):
        hint = suggestion(unknown[1], _VARIABLES) or f"; the variables are {', '.join(_VARIABLES)}"
        return f"unknown variable or function {unknown[1]!r}{hint}"
    if problem.endswith(("'(double, int)'", "'(int, double)'")):
        return f"{problem}; write 100 as 100.0, or use double(...)"
    return problem


def _cause(error: str) -> str:
    cause = _STATUS.sub("", error)
    if found := _NO_OVERLOAD.fullmatch(cause):
        kinds = [_TYPES.get(kind, kind) for kind in found.group(2, 3)]
        is_numeric = {*kinds} < {"int", "uint", "double", "string"} and kinds[0] != kinds[1]
        hint = "; write double(...) round each side" if is_numeric else ""
        return f"`{found[1]}` does not take {' and '.join(kinds)}{hint}"
    if cause == "String to Timestamp conversion failed":
        return "`timestamp` needs seconds and a zone, as in 2030-01-31T09:00:00Z"
    # What follows the colon quotes a value, of which a part could not be masked.
    return cause if len(cause) <= _MESSAGE else cause[:_MESSAGE].partition(":")[0]
