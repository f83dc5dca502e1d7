"""Tools for repo memory."""

from typing import Annotated
from urllib.parse import quote

from pydantic import Field

from agentkeep.api.mcp.editing import FetchedFile, OpenMemory, Outcome
from agentkeep.api.mcp.gateway import Gateway
from agentkeep.api.mcp.tools import AboutAgent, Json, Toolbox
from agentkeep.api.routes.memory import MEMORY_PATH
from agentkeep.errors import Refused
from agentkeep.memory.browsing import ListedFile, Matches
from agentkeep.rules.paths import shown, tidied
from agentkeep.snapshots.entries import is_under
from agentkeep.stores.records import Value

box = Toolbox()

COMMITS = f"{MEMORY_PATH}/commits"
MAX_READ_CHARACTERS = 100_000
MAX_LISTED_FILES = 1_000

_RULES = (
    "description",
    "access",
    "shared",
    "max_file_size",
    "max_file_count",
    "max_patch_size",
    "file_glob",
    "allowed_extensions",
)

Folder = Annotated[str | None, Field(description="Only this folder or file.")]


class AboutMemory(AboutAgent):
    memory_id: Annotated[str | None, Field(description="Leave it out for the agent's first memory.")] = None


class AboutFolder(AboutMemory):
    path: Folder = None


class Search(AboutFolder):
    query: Annotated[str, Field(min_length=1, max_length=1000, description="Plain text, in any case. No pattern.")]
    limit: Annotated[int, Field(ge=1, le=1000)] = 50


class AboutFile(AboutMemory):
    path: Annotated[str, Field(min_length=1, description="Relative to the memory, such as notes/build.md.")]


class Reading(AboutFile):
    offset: Annotated[int, Field(ge=0, description="The `next_offset` of the part before, for a long file.")] = 0
    commit: Annotated[str | None, Field(description="Read the file as it was at this commit.")] = None


class Changing(AboutFile):
    message: Annotated[str | None, Field(description="The commit message: why this changed.")] = None


class Deleting(Changing):
    base_commit: Annotated[
        str | None, Field(description="The `commit` that read_memory gave. If the file changed since, this fails.")
    ] = None


class Writing(Deleting):
    content: Annotated[str, Field(description="The whole text of the file.")]


class Appending(Changing):
    content: Annotated[str, Field(min_length=1, description="The lines to add.")]


class Editing(Changing):
    old_text: Annotated[str, Field(min_length=1, description="Exactly as in the file, white space included.")]
    new_text: str
    replace_all: Annotated[bool, Field(description="Otherwise old_text must occur once.")] = False


class Listing(Value):
    memory_id: str
    commit: str | None
    files: list[ListedFile]
    truncated: bool
    rules: Json
    other_memories: list[str]


class Content(Value):
    path: str
    commit: str
    size: int
    content: str
    next_offset: int | None


@box.tool("GET", f"{MEMORY_PATH}/files", "reads")
def list_memory(gateway: Gateway, arguments: AboutFolder) -> Listing:
    """List the files in long-term memory with their sizes, and the rules that a change must keep. Start here.

    A memory whose `access` is `read` cannot be changed.
    """
    memory = _open(gateway, arguments)
    listed = gateway.json("GET", f"{memory.route}/files")
    place = tidied(arguments.path)
    files = [each for each in listed["files"] if is_under(each["path"], place)]
    return Listing(
        memory_id=memory.config["id"],
        commit=listed["commit"],
        files=files[:MAX_LISTED_FILES],
        truncated=len(files) > MAX_LISTED_FILES,
        rules={name: memory.config[name] for name in _RULES if memory.config.get(name)},
        other_memories=memory.others,
    )


@box.tool("GET", f"{MEMORY_PATH}/file", "reads")
def read_memory(gateway: Gateway, arguments: Reading) -> Content:
    """Read a text file from long-term memory."""
    file = _open(gateway, arguments).read(arguments.path, arguments.commit)
    text, end = file.text(), arguments.offset + MAX_READ_CHARACTERS
    return Content(
        **{name: file.answer[name] for name in ("path", "commit", "size")},
        content=text[arguments.offset : end],
        next_offset=end if end < len(text) else None,
    )


@box.tool("GET", f"{MEMORY_PATH}/search", "reads")
def search_memory(gateway: Gateway, arguments: Search) -> Matches:
    """Find the lines in long-term memory that hold a text."""
    route = f"{_open(gateway, arguments).route}/search"
    return Matches(**gateway.json("GET", route, q=arguments.query, path=arguments.path, limit=arguments.limit))


@box.tool("POST", COMMITS, "replaces")
def write_memory(gateway: Gateway, arguments: Writing) -> Outcome:
    """Create a file in long-term memory, or replace all of one.

    To replace a file that you read, give base_commit; without it, `replaced` says what was there. To change part of
    one, prefer append_memory or edit_memory.
    """
    return _open(gateway, arguments).replace(
        arguments.path, arguments.content, arguments.base_commit, arguments.message
    )


@box.tool("POST", COMMITS, "adds", idempotent=False)
def append_memory(gateway: Gateway, arguments: Appending) -> Outcome:
    """Add lines at the end of a file in long-term memory, creating it if need be. Others may append at once."""

    def appended(file: FetchedFile) -> str:
        parts = (file.text() if file.answer else "", arguments.content)
        return "".join(part.removesuffix("\n") + "\n" for part in parts if part)

    return _open(gateway, arguments).rewrite(arguments.path, appended, arguments.message)


@box.tool("POST", COMMITS, "replaces", idempotent=False)
def edit_memory(gateway: Gateway, arguments: Editing) -> Outcome:
    """Replace a piece of text in a file in long-term memory, and leave the rest as it is."""

    def edited(file: FetchedFile) -> str:
        if not (count := file.text().count(arguments.old_text)):
            raise Refused(
                f"old_text is not in {shown(file.path)}. Nothing was saved. Copy it exactly from read_memory.",
                code="text_not_found",
            )
        if count > 1 and not arguments.replace_all:
            raise Refused(
                f"old_text occurs {count:,} times in {shown(file.path)}. Nothing was saved. Include more of the text "
                "around it, or set replace_all.",
                code="text_not_unique",
            )
        return file.text().replace(arguments.old_text, arguments.new_text)

    return _open(gateway, arguments).rewrite(arguments.path, edited, arguments.message)


@box.tool("POST", COMMITS, "replaces")
def delete_memory(gateway: Gateway, arguments: Deleting) -> Outcome:
    """Delete a file from long-term memory. It stays in the git history."""
    return _open(gateway, arguments).replace(arguments.path, None, arguments.base_commit, arguments.message)


def _open(gateway: Gateway, arguments: AboutMemory) -> OpenMemory:
    agent_path = gateway.agent_path(arguments.agent_name)
    configs = {each["id"]: each for each in gateway.json("GET", agent_path)["memories"]}
    chosen = arguments.memory_id or next(iter(configs), "default")
    others = [each for each in configs if each != chosen]
    return OpenMemory(gateway, f"{agent_path}/memories/{quote(chosen, safe='')}", configs.get(chosen, {}), others)
