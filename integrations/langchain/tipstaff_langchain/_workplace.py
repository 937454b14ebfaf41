"""Where a tool's relative paths start, and where its shell stands."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from langchain.agents.middleware import FilesystemFileSearchMiddleware, ShellToolMiddleware
from langchain_core.tools import BaseTool

from tipstaff import Profile
from tipstaff.integration import Arguments, Governance, in_thread
from tipstaff_langchain._internals import closure_of, thread_id, unsupported

Shell = tuple[str, str | None]
"""A running shell's id, and the folder where it started, if that is known."""

_RUNNING_SHELL = "shell_session_resources"
_MAY_MOVE = re.compile(r"\b(cd|pushd)\b")
_shell_ids: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


class Workplace:
    profile: Profile | None = None

    def root(self, tool: BaseTool) -> str | None:
        return None

    def shell(self, tool: BaseTool, injected: Mapping[str, Any]) -> Shell | None:
        return None

    def adjusted(self, arguments: Arguments, governance: Governance, awaited: bool) -> Arguments:
        return arguments


class _RootDir(Workplace):
    def root(self, tool: BaseTool) -> str | None:
        root = getattr(tool, "root_dir", None)
        return os.fspath(root) if root and isinstance(root, str | os.PathLike) else None


class _AgentShell(Workplace):
    """`ShellToolMiddleware` starts a new shell for every run, and after an interrupt, restart or timeout."""

    profile = Profile(command="command", persistent=True)

    def __init__(self, name: str, middleware: Any) -> None:
        try:
            self._workspace = middleware._workspace_root
            self._starts_elsewhere = any(map(_MAY_MOVE.search, middleware._startup_commands))
        except AttributeError as error:
            raise unsupported(name, "langchain", f"ShellToolMiddleware.{error.name}") from None
        if _RUNNING_SHELL not in middleware.state_schema.__annotations__:
            raise unsupported(name, "langchain", f"ShellToolState.{_RUNNING_SHELL}")

    def root(self, tool: BaseTool) -> str | None:
        return None if self._workspace is None else os.fspath(self._workspace)

    def shell(self, tool: BaseTool, injected: Mapping[str, Any]) -> Shell:
        runtime = injected.get("runtime")
        if (resources := runtime and runtime.state.get(_RUNNING_SHELL)) is None:
            shell, folder = _new_id(), self._workspace  # None is running, so the call will start one.
        elif (process := getattr(resources.session, "_process", None)) is None:
            shell, folder = _new_id(), None
        else:
            shell, folder = (
                _shell_ids.setdefault(process, _new_id()),
                getattr(resources.session, "_workspace", None),
            )
        return shell, None if folder is None or self._starts_elsewhere else os.path.abspath(folder)


class _SharedShell(Workplace):
    """A `ShellTool` with `BashProcess(persistent=True)`. Any session may move it, so the system is asked."""

    profile = Profile(command="commands", persistent=True)

    def shell(self, tool: BaseTool, injected: Mapping[str, Any]) -> Shell:
        with suppress(OSError):
            return _new_id(), os.readlink(f"/proc/{_shell_pid(tool)}/cwd")
        return _new_id(), None


class _Fixed(Workplace):
    def __init__(self, profile: Profile, root: str | None) -> None:
        self.profile, self._root = profile, root

    def root(self, tool: BaseTool) -> str | None:
        return self._root


class _Grep(_Fixed):
    """Takes forbidden files out of a search's result, since only that says which files were opened."""

    def adjusted(self, arguments: Arguments, governance: Governance, awaited: bool) -> Arguments:
        from tipstaff_langchain._backends import without_files

        def sift(judged: Mapping[str, Any], reply: Any) -> Any:
            def is_forbidden(path: str) -> bool:
                return governance.forbids({**judged, "path": path}, session=thread_id())

            if isinstance(reply, str):
                return without_files(reply, is_forbidden)
            return reply.model_copy(update={"content": without_files(reply.content, is_forbidden)})

        async def aapply(function: Callable[..., Any], judged: Mapping[str, Any]) -> Any:
            return await in_thread(governance, sift, judged, await arguments.apply(function, judged))

        return arguments._replace(
            apply=aapply if awaited else lambda f, judged: sift(judged, arguments.apply(f, judged))
        )


def workplace_of(tool: BaseTool, function: object) -> Workplace:
    """A middleware's tool is a closure, and nothing else leads from it to the middleware's settings."""
    owner: Any = closure_of(function).get("self")
    if isinstance(owner, ShellToolMiddleware):
        return _AgentShell(tool.name, owner)
    if isinstance(owner, FilesystemFileSearchMiddleware):
        # It reads `/docs` and `docs` alike, as a folder inside its root.
        root, whole = os.fspath(owner.root_path), "path" if "grep" in tool.name else ()
        return _Fixed(Profile(reads="path", folders=whole, mounts={"/": root}), root)
    if any(kind.__module__ == "deepagents.middleware.filesystem" for kind in type(owner).__mro__):
        from tipstaff_langchain._backends import profile_and_root

        return (_Grep if tool.name == "grep" else _Fixed)(*profile_and_root(tool.name, owner.backend))
    if any(
        kind.__module__ == "langchain_anthropic.middleware.anthropic_tools" for kind in type(owner).__mro__
    ):
        # An editor or memory tool keeps its files under `root_path`, or else in the agent's state.
        folder = os.fspath(owner.root_path) if hasattr(owner, "root_path") else None
        return _Fixed(Profile(mounts={"/": folder}), folder)
    is_shell_tool = any(kind.__name__ == "ShellTool" for kind in type(tool).__mro__)
    if is_shell_tool and _shell_pid(tool):
        return _SharedShell()
    return _RootDir() if hasattr(tool, "root_dir") else Workplace()


def _shell_pid(tool: Any) -> int | None:
    return getattr(getattr(getattr(tool, "process", None), "process", None), "pid", None)


def _new_id() -> str:
    return os.urandom(8).hex()
