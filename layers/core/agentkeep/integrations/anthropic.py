"""Anthropic's memory tool, on repo memory. Its answers are those that Claude knows from the SDK's file-system tool."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from agentkeep.client.memory import Memory
from agentkeep.errors import AgentkeepError
from agentkeep.integrations.extras import requires_extra
from agentkeep.integrations.files import Changes, Files, MemoryFiles
from agentkeep.rules.paths import folders_of

with requires_extra("anthropic"):
    from anthropic.lib.tools import ToolError
    from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
    from anthropic.types.beta import (
        BetaCacheControlEphemeralParam,
        BetaMemoryTool20250818CreateCommand,
        BetaMemoryTool20250818DeleteCommand,
        BetaMemoryTool20250818InsertCommand,
        BetaMemoryTool20250818RenameCommand,
        BetaMemoryTool20250818StrReplaceCommand,
        BetaMemoryTool20250818ViewCommand,
    )
    from anyio.to_thread import run_sync

ROOT = "/memories"
_LEVELS_LISTED = 2
_LINES_AROUND = 2
_MATCHES_NAMED = 100


class AgentkeepMemoryTool(BetaAbstractMemoryTool):
    """Claude's memory tool, for `tools=` of the tool runner. `/memories` is the memory; each change is one commit.

    A broken rule reaches Claude as the tool's error, which says how to mend it.
    """

    def __init__(self, memory: Memory, *, cache_control: BetaCacheControlEphemeralParam | None = None) -> None:
        super().__init__(cache_control=cache_control)
        self._files = MemoryFiles(memory)

    def view(self, command: BetaMemoryTool20250818ViewCommand) -> str:
        with _as_tool_errors():
            files, path = self._files.read(), _relative(command.path)
        if _is_folder(files, path):
            return _listing(files, path, command.path)
        lines = _text(files, command.path).split("\n")
        first, last = command.view_range if command.view_range and len(command.view_range) == 2 else (1, -1)
        shown = _numbered(lines, max(first, 1) - 1, None if last == -1 else last)
        return f"Here's the content of {command.path} with line numbers:\n{shown}"

    def create(self, command: BetaMemoryTool20250818CreateCommand) -> str:
        def decide(files: Files) -> tuple[Changes, str]:
            content = _required(command.file_text, "file_text").encode()
            return {_unused_path(files, command.path): content}, f"File created successfully at: {command.path}"

        return self._edit(decide)

    def str_replace(self, command: BetaMemoryTool20250818StrReplaceCommand) -> str:
        def decide(files: Files) -> tuple[Changes, str]:
            text, old = _text(files, command.path), _required(command.old_str, "old_str")
            line = _only_line_of(text, old, command.path)
            text = text.replace(old, _required(command.new_str, "new_str"))
            snippet = _numbered(text.split("\n"), max(line - 1 - _LINES_AROUND, 0), line + _LINES_AROUND)
            lead = "The memory file has been edited. Here is the snippet showing the change (with line numbers):"
            return {_relative(command.path): text.encode()}, f"{lead}\n{snippet}"

        return self._edit(decide)

    def insert(self, command: BetaMemoryTool20250818InsertCommand) -> str:
        def decide(files: Files) -> tuple[Changes, str]:
            text, at = _text(files, command.path), command.insert_line
            lines = text.removesuffix("\n").split("\n") if text else []
            if at not in range(len(lines) + 1):
                raise ToolError(
                    f"Invalid `insert_line` parameter: {at}. It should be within the range [0, {len(lines)}]."
                )
            lines.insert(at, _required(command.insert_text, "insert_text").rstrip("\n"))
            text = "\n".join(lines).removesuffix("\n") + "\n"
            return {_relative(command.path): text.encode()}, f"The file {command.path} has been edited."

        return self._edit(decide)

    def delete(self, command: BetaMemoryTool20250818DeleteCommand) -> str:
        def decide(files: Files) -> tuple[Changes, str]:
            if not (paths := _within(files, _below_root(command.path))):
                raise ToolError(f"The path {command.path} does not exist")
            return dict.fromkeys(paths), f"Successfully deleted {command.path}"

        return self._edit(decide)

    def rename(self, command: BetaMemoryTool20250818RenameCommand) -> str:
        def decide(files: Files) -> tuple[Changes, str]:
            old = _below_root(command.old_path)
            if not (paths := _within(files, old)):
                raise _path_error("no such file or directory", old)
            if (new := _unused_path(files, command.new_path)).startswith(f"{old}/"):
                raise _path_error("a directory cannot move into itself", new)
            moved = {new + path.removeprefix(old): files[path] for path in paths}
            return {**dict.fromkeys(paths), **moved}, f"Successfully renamed {command.old_path} to {command.new_path}"

        return self._edit(decide)

    def clear_all_memory(self) -> str:
        return self._edit(lambda files: (dict.fromkeys(files), "All memory cleared"))

    def _edit(self, decide: Callable[[Files], tuple[Changes, str]]) -> str:
        with _as_tool_errors():
            return self._files.edit(decide)


class AsyncAgentkeepMemoryTool(BetaAsyncAbstractMemoryTool):
    """Claude's memory tool, for `AsyncAnthropic`. It runs `AgentkeepMemoryTool` in a thread."""

    def __init__(self, memory: Memory, *, cache_control: BetaCacheControlEphemeralParam | None = None) -> None:
        super().__init__(cache_control=cache_control)
        self._tool = AgentkeepMemoryTool(memory)

    async def view(self, command: BetaMemoryTool20250818ViewCommand) -> str:
        return await run_sync(self._tool.view, command)

    async def create(self, command: BetaMemoryTool20250818CreateCommand) -> str:
        return await run_sync(self._tool.create, command)

    async def str_replace(self, command: BetaMemoryTool20250818StrReplaceCommand) -> str:
        return await run_sync(self._tool.str_replace, command)

    async def insert(self, command: BetaMemoryTool20250818InsertCommand) -> str:
        return await run_sync(self._tool.insert, command)

    async def delete(self, command: BetaMemoryTool20250818DeleteCommand) -> str:
        return await run_sync(self._tool.delete, command)

    async def rename(self, command: BetaMemoryTool20250818RenameCommand) -> str:
        return await run_sync(self._tool.rename, command)

    async def clear_all_memory(self) -> str:
        return await run_sync(self._tool.clear_all_memory)


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    try:
        yield
    except AgentkeepError as error:
        raise ToolError(error.detail) from error
    except UnicodeError as error:
        raise ToolError(f"The text is not valid Unicode ({error}). Nothing was saved.") from error


def _required(value: object, name: str) -> str:
    """A required string argument. The SDK builds a command from whatever the model sent, without checking it."""
    if not isinstance(value, str):
        raise ToolError(f"This command needs `{name}`, as a string.")
    return value


def _relative(given: str) -> str:
    """The path inside the memory for a tool's path under `/memories`."""
    if not f"{_required(given, 'path')}/".startswith(f"{ROOT}/"):
        raise ToolError(f"Path must start with {ROOT}, got: {given}")
    inside = given.removeprefix(ROOT).lstrip("/")
    if (path := posixpath.normpath(inside)).partition("/")[0] == "..":
        raise _path_error("path leads outside the root", inside)
    return "" if path == "." else path


def _below_root(given: str) -> str:
    if not (path := _relative(given)):
        raise ToolError(f"{ROOT} itself cannot be deleted or renamed. Name a file or a directory in it.")
    return path


def _within(files: Files, path: str) -> list[str]:
    return [each for each in files if each == path or each.startswith(f"{path}/")]


def _is_folder(files: Files, path: str) -> bool:
    return not path or (path not in files and bool(_within(files, path)))


def _unused_path(files: Files, given: str) -> str:
    if not (path := _relative(given)) or _within(files, path):
        raise _path_error("already exists", path)
    if any(folder in files for folder in folders_of(path)):
        raise _path_error("not a directory", path)
    return path


def _text(files: Files, given: str) -> str:
    if _is_folder(files, path := _relative(given)):
        raise _path_error("not a regular file", path)
    if path not in files:
        raise ToolError(f"The path {given} does not exist. Please provide a valid path.")
    try:
        return files[path].decode()
    except UnicodeDecodeError:
        raise _path_error("not a text file", path) from None


def _only_line_of(text: str, old: str, given: str) -> int:
    """The number of the line where `old` starts. It must occur exactly once."""
    starts = islice(re.finditer(f"(?={re.escape(old)})", text), _MATCHES_NAMED)
    lines = [text.count("\n", 0, found.start()) + 1 for found in starts]
    if not lines:
        raise ToolError(f"No replacement was performed, old_str `{old}` did not appear verbatim in {given}.")
    if text.count(old) > 1:
        raise ToolError(
            f"No replacement was performed. Multiple occurrences of old_str `{old}` in lines: "
            f"{', '.join(map(str, lines))}. Please ensure it is unique"
        )
    return lines[0]


def _numbered(lines: Sequence[str], start: int, stop: int | None) -> str:
    return "\n".join(f"{number:>6}\t{line}" for number, line in enumerate(lines[start:stop], start + 1))


def _listing(files: Files, folder: str, given: str) -> str:
    """The answer to `view` on a folder. Git stores no folders, so one's size is that of the files in it."""
    prefix = f"{folder}/" if folder else ""
    inside = {path.removeprefix(prefix): len(content) for path, content in files.items() if path.startswith(prefix)}
    sizes: Counter[str] = Counter()
    for path, size in inside.items():
        sizes.update(dict.fromkeys([*(f"{each}/" for each in folders_of(path)), path], size))
    lines = [
        f"Here're the files and directories up to {_LEVELS_LISTED} levels deep in {given}, excluding hidden items:",
        f"{_size(sum(inside.values()))}\t{given}",
    ]
    for path in sorted(sizes, key=lambda path: path.split("/")):
        names = path.rstrip("/").split("/")
        if len(names) <= _LEVELS_LISTED and not any(name.startswith(".") for name in names):
            lines.append(f"{_size(sizes[path])}\t{ROOT}/{prefix}{path}")
    return "\n".join(lines)


def _size(count: int) -> str:
    unit, factor = next(each for each in (("M", 2**20), ("K", 2**10), ("B", 1)) if max(count, 1) >= each[1])
    return f"{count / factor:.{1 if count % factor else 0}f}{unit}"


def _path_error(reason: str, path: str) -> ToolError:
    return ToolError(f"memory: {reason}: {json.dumps(path, ensure_ascii=False)}")
