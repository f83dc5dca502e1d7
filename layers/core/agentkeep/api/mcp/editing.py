"""A memory as its tools use it. A file is saved only if it is still as it was read, so no writer undoes another."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from agentkeep.api.mcp.gateway import Gateway
from agentkeep.api.mcp.tools import Json
from agentkeep.backoff import backoff
from agentkeep.errors import Conflict, NotFound, Refused, Unavailable
from agentkeep.rules.paths import shown
from agentkeep.stores.records import Value
from agentkeep.wording import plural

RETRY_SECONDS = 20

_EXCERPT_CHARACTERS = 2000
_TURNS = [threading.Lock() for _ in range(64)]  # so that threads of one process do not make each other start again


class ReplacedText(Value):
    """Lines that a write removed although the caller had not read them. The file is still whole at `commit`."""

    commit: str
    line_count: int
    excerpt: str


class Outcome(Value):
    """The file is durably as asked. `committed` is false if it already was."""

    path: str
    commit: str | None
    committed: bool
    warnings: list[str]
    replaced: ReplacedText | None = None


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

    def read(self, path: str, commit: str | None = None) -> FetchedFile:
        try:
            found = self.gateway.json("GET", f"{self.route}/file", path=path, commit=commit)
        except NotFound as error:
            if error.code != "file_not_found":
                raise
            # A null base would bring the whole memory back with the save.
            return FetchedFile(path, error.extra["commit"], {})
        return FetchedFile(path, found["commit"], found)

    def replace(self, path: str, text: str | None, base: str | None, message: str | None) -> Outcome:
        if base is None:
            file, outcome = self._rewrite(path, lambda file: file.require() if text is None else text, message)
            return _naming_unread(outcome, file, text or "")
        if saved := self._save(path, text, base, message):
            return saved
        raise Conflict(
            f"Someone changed {shown(path)} after you read it. Nothing was saved. Call read_memory, and make "
            "your change again on what is there now.",
            code="stale_base",
        )

    def rewrite(self, path: str, change: Callable[[FetchedFile], str | None], message: str | None) -> Outcome:
        """Read, change and save, starting again if somebody else saved the file in between."""
        return self._rewrite(path, change, message)[1]

    def _rewrite(
        self, path: str, change: Callable[[FetchedFile], str | None], message: str | None
    ) -> tuple[FetchedFile, Outcome]:
        clock = self.gateway.call.backend.clock
        deadline, retries = clock.now() + RETRY_SECONDS, count()
        while clock.now() < deadline:
            with _TURNS[hash((self.route, path)) % len(_TURNS)]:
                file = self.read(path)
                if outcome := self._save(path, change(file), file.commit, message):
                    return file, outcome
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


def _naming_unread(outcome: Outcome, before: FetchedFile, text: str) -> Outcome:
    """With no `base_commit`, nothing shows that the caller knew what the file held."""
    if not (outcome.committed and before.answer and before.commit):
        return outcome
    old = before.answer["text"]
    gone = list((Counter(filter(str.strip, (old or "").splitlines())) - Counter(text.splitlines())).elements())
    if old is not None and not gone:
        return outcome
    warning = (
        f"This replaced {plural(len(gone), 'line') if gone else 'a binary file'} in {shown(before.path)}, which you "
        f"may not have read, since you gave no base_commit. To get the earlier text back, call read_memory with "
        f"commit {before.commit}, and write again what should stay."
    )
    replaced = ReplacedText(commit=before.commit, line_count=len(gone), excerpt="\n".join(gone)[:_EXCERPT_CHARACTERS])
    return outcome.changed(warnings=[*outcome.warnings, warning], replaced=replaced)
