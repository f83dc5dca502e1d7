"""A memory as its tools use it. A file is saved only if it is still as it was read, so no writer undoes another."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from agentkeep.api.mcp.gateway import Gateway
from agentkeep.api.mcp.tools import Json
from agentkeep.backoff import backoff
from agentkeep.errors import Conflict, NotFound, Refused, Unavailable
from agentkeep.rules.paths import shown
from agentkeep.stores.records import Value

RETRY_SECONDS = 20

_TURNS = [threading.Lock() for _ in range(64)]  # so that threads of one process do not make each other start again


class Outcome(Value):
    """The file is durably as asked. `committed` is false if it already was."""

    path: str
    commit: str | None
    committed: bool
    warnings: list[str]


@dataclass(frozen=True)
class FetchedFile:
    """`answer` is the route's, and is empty if there is no such file at `commit`."""

    path: str
    commit: str | None
    answer: Json

    def require(self) -> None:
        if not self.answer:
            raise NotFound(f"There is no file {shown(self.path)}. list_memory gives the paths.", code="file_not_found")

    def text(self) -> str:
        self.require()
        if self.answer["text"] is None:
            raise Refused(f"{shown(self.path)} is not text. It can only be replaced or deleted.", code="not_text")
        return str(self.answer["text"])


@dataclass(frozen=True)
class OpenMemory:
    gateway: Gateway
    route: str
    config: Json
    others: list[str]

    def read(self, path: str) -> FetchedFile:
        try:
            found = self.gateway.json("GET", f"{self.route}/file", path=path)
        except NotFound as error:
            if error.code != "file_not_found":
                raise
            # A null base would bring the whole memory back with the save.
            return FetchedFile(path, error.extra["commit"], {})
        return FetchedFile(path, found["commit"], found)

    def replace(self, path: str, text: str | None, base: str | None, message: str | None) -> Outcome:
        if base is None:
            return self.rewrite(path, lambda file: file.require() if text is None else text, message)
        if outcome := self._save(path, text, base, message):
            return outcome
        raise Conflict(
            f"Someone changed {shown(path)} after you read it. Nothing was saved. Call read_memory, and make "
            "your change again on what is there now.",
            code="stale_base",
        )

    def rewrite(self, path: str, change: Callable[[FetchedFile], str | None], message: str | None) -> Outcome:
        """Read, change and save, starting again if somebody else saved the file in between."""
        clock = self.gateway.call.backend.clock
        deadline, retries = clock.now() + RETRY_SECONDS, count()
        while clock.now() < deadline:
            with _TURNS[hash((self.route, path)) % len(_TURNS)]:
                file = self.read(path)
                if outcome := self._save(path, change(file), file.commit, message):
                    return outcome
            clock.sleep(backoff(next(retries), 0.04, 2))
        raise Unavailable(f"Others keep changing {shown(path)}. Nothing was saved; try again.", code="busy")

    def _save(self, path: str, text: str | None, base: str | None, message: str | None) -> Outcome | None:
        files = {path: None if text is None else {"text": text}}
        change = {"base": base, "files": files, "message": message, "if_unchanged": True}
        try:
            saved = self.gateway.post_once(f"{self.route}/commits", change)
        except Conflict as error:
            if error.code != "stale_base":
                raise
            return None
        if saved["skipped"]:
            raise Refused(" ".join([*saved["warnings"], "Nothing was saved."]), code="skipped")
        stuck = [saved["push"]["reason"]] if saved["push"]["state"] not in ("pushed", "pending") else []
        warnings = [*saved["warnings"], *stuck]
        return Outcome(path=path, commit=saved["commit"], committed=saved["changed"], warnings=warnings)
