"""Makes a redacted copy of an exception, with its notes, cause and context."""

from contextlib import suppress

from tipstaff._classification.shapes import Walker, attributes, set_attributes


def redacted_error(error: BaseException, walker: Walker) -> BaseException:
    """The error itself if it is clean. Otherwise a copy, of a built-in base class if its own will not do."""
    stored = attributes(error)
    stored.pop("obj", None)  # An AttributeError's whole subject, which no message shows.
    members = stored.pop("exceptions", None) if isinstance(error, BaseExceptionGroup) else None
    old_args = error.args if members is None else (stored["message"], list(members))
    args = walker.visit(old_args)
    changes = walker.changed_attributes(stored, data_only=True)
    cause, context = walker.visit(error.__cause__), walker.visit(error.__context__)
    is_changed = (
        args is not old_args or changes or cause is not error.__cause__ or context is not error.__context__
    )
    if not is_changed and _prints_clean(error, walker):
        return error

    rebuilt = None
    with suppress(Exception):
        rebuilt = _copy(error, args, {**stored, **changes})
    if rebuilt is None or not _prints_clean(rebuilt, walker):
        rebuilt = _as_builtin(type(error), walker.text(str(error), ""))
    rebuilt.__cause__, rebuilt.__context__ = cause, context
    rebuilt.__suppress_context__ = error.__suppress_context__
    return rebuilt.with_traceback(error.__traceback__)


def blank_error(error: BaseException, notice: str) -> BaseException:
    """An error that keeps nothing but, if possible, its type and the attributes that a handler may read."""
    emptied: dict[str, object] = {
        name: [notice] if isinstance(value, list) else notice if isinstance(value, str) else None
        for name, value in vars(error).items()
    }
    with suppress(Exception):
        if str(rebuilt := _copy(error, (notice,), emptied)) in (notice, repr(notice)):
            return rebuilt
    return _as_builtin(type(error), notice)


def _prints_clean(error: BaseException, walker: Walker) -> bool:
    return all(walker.text(text, "") is text for text in (str(error), repr(error)))


def _copy(error: BaseException, args: tuple[object, ...], stored: dict[str, object]) -> BaseException:
    """Made without the class's own constructor, whose parameters need not be its `args`."""
    kind = type(error)
    if isinstance(error, BaseExceptionGroup):
        rebuilt: BaseException = BaseExceptionGroup.__new__(kind, *args)  # type: ignore[arg-type,type-var]
        del stored["message"]
    else:
        rebuilt = _builtin_bases(kind)[0].__new__(kind)
    rebuilt.args = args
    # A built-in field that was never set reads as None, and setting it would change the message.
    own = vars(error)
    set_attributes(rebuilt, {name: item for name, item in stored.items() if item is not None or name in own})
    return rebuilt


def _as_builtin(kind: type[BaseException], message: str) -> BaseException:
    for base in _builtin_bases(kind):
        with suppress(TypeError):
            return base(f"{kind.__name__}: {message}")
    raise AssertionError("BaseException takes any message")


def _builtin_bases(kind: type[BaseException]) -> list[type[BaseException]]:
    return [
        base for base in kind.__mro__ if base.__module__ == "builtins" and issubclass(base, BaseException)
    ]
