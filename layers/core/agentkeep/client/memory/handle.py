"""One memory's files and history, by their routes."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, Literal, cast

from agentkeep.client.memory.results import Checkout, Commit, Diff, Found, Listed, Override, Push, Saved, Status
from agentkeep.client.memory.wire import Files, decode_file, encode_files, filled, save_query, with_bytes
from agentkeep.client.recall import Recalled
from agentkeep.client.resource import Resource
from agentkeep.client.transport import Transport
from agentkeep.client.urls import segment

_LOG_PAGE = 100


class Memory(Resource):
    """One memory of one agent. Making this contacts nobody.

    >>> memory = client.agent("triage").memory()
    >>> seen = memory.checkout()
    >>> memory.save({"notes.md": "Labels are lower case.\\n"}, base=seen["commit"], from_empty=not seen["commit"])
    """

    def __init__(self, transport: Transport, agent_path: str, memory_id: str) -> None:
        self.id, self._agent_path = memory_id, agent_path
        super().__init__(transport, f"{agent_path}/memories/{segment(memory_id)}")

    def checkout(self, since: str | None = None) -> Checkout:
        """Every file, or what changed after the commit `since`. An unknown one is a `Conflict`, `unknown_base`."""
        return with_bytes(self._call(Checkout, "GET", since=since))

    def save(
        self,
        files: Files,
        *,
        base: str | None,
        message: str | None = None,
        run: str | None = None,
        wait: bool = False,
        dry_run: bool = False,
        if_unchanged: bool = False,
        key: str | None = None,
        from_empty: bool = False,
        replaces: Sequence[str] = (),
    ) -> Saved:
        """Merge these changes, made on the commit `base`, into the memory. The save is durable when this returns.

        `wait` gives the push a bounded time, also when there are no files. A save that is repeated with the same `key`
        takes effect once. A save that breaks a rule raises `RulesBroken`. With `if_unchanged`, a file that someone else
        has changed since `base` is not merged: that raises `Conflict`, `stale_base`.

        With no `base`, these files replace those of the same names, unless you started `from_empty`: from a checkout
        that had no commit yet. The save ends the checkpoints and held changes that it `replaces`.
        """
        data = {
            "base": base,
            "files": encode_files(files),
            **filled(message=message, run=run, if_unchanged=if_unchanged, from_empty=from_empty, replaces=replaces),
        }
        return with_bytes(self._call(Saved, "POST", "/commits", data, key=key, **save_query(wait, dry_run)))

    def files(self, commit: str | None = None) -> list[Listed]:
        return self._call(dict[str, list[Listed]], "GET", "/files", commit=commit)["files"]

    def read(self, path: str, commit: str | None = None) -> bytes:
        """One file's content, or `NotFound`."""
        return decode_file(self._call(dict[str, Any], "GET", "/file", path=path, commit=commit))

    def log(self, *, path: str | None = None, limit: int = 20) -> list[Commit]:
        """The newest commits, or those that touched `path`."""
        commits = self._pages("/log", "commits", path=path, limit=min(limit, _LOG_PAGE))
        return list(islice(commits, max(limit, 0)))

    def diff(self, commit: str | None = None, *, base: str | None = None, path: str | None = None) -> Diff:
        """By default the newest commit, against its parent. Commits may be abbreviated."""
        return self._call(Diff, "GET", "/diff", commit=commit, base=base, path=path)

    def search(self, text: str, *, path: str | None = None, limit: int | None = None) -> Found:
        return self._call(Found, "GET", "/search", q=text, path=path, limit=limit)

    def recall(self, query: str, *, path: str | None = None, limit: int = 10, group: bool = False) -> Recalled:
        """`Agent.recall`, in this memory alone."""
        asked = {"q": query, "memory": self.id, "path": path, "limit": limit, "group": group}
        return cast(Recalled, self._transport.json("GET", f"{self._agent_path}/recall", query=asked))

    def revert(self, commit: str, *, wait: bool = False, force: bool = False, dry_run: bool = False) -> Saved:
        """Take back one commit's lines with a new commit. A `dry_run` gives the `diff`, and changes nothing.

        If later commits changed the same lines, this raises `Conflict`, `revert_conflict`, unless given `force`.
        """
        data = {"commit": commit, **filled(force=force)}
        return with_bytes(self._call(Saved, "POST", "/revert", data, **save_query(wait, dry_run)))

    def import_files(
        self,
        files: Files,
        *,
        message: str | None = None,
        wait: bool = False,
        force: bool = False,
        dry_run: bool = False,
    ) -> Saved:
        """Bring in many files at once, under every rule but `max-patch-size`. Only the owner may.

        One that the memory has too is merged with it. If they conflict, this raises `Conflict`, `import_conflict`,
        unless given `force`.
        """
        data = {"files": encode_files(files), **filled(message=message, force=force)}
        return with_bytes(self._call(Saved, "POST", "/import", data, **save_query(wait, dry_run)))

    def acknowledge_overrides(self) -> list[Override]:
        """The overrides that this agent lost since it last asked, newest first."""
        return self._call(dict[str, list[Override]], "POST", "/overrides/acknowledge")["overrides"]

    def status(self) -> Status:
        """What is not pushed yet, and why."""
        return self._call(Status, "GET", "/status")

    def await_push(self, commit: str | None = None) -> Push:
        """Give the push of a commit, by default the newest, a bounded time. One that was refused is not tried again."""
        return self._call(Push, "GET", "/push", commit=commit, wait="push")

    def push(self) -> Status:
        """Try once more to push."""
        return self._call(Status, "POST", "/push")

    def allow(self, finding: str) -> list[str]:
        """Let one threat finding pass from now on, and return all that do. Only the owner may."""
        return self._call(dict[str, list[str]], "POST", "/allow", {"finding": finding})["allowed"]

    def resolve(self, choice: Literal["replay", "remote"], files: Files | None = None) -> Status:
        """Settle commits that cannot be pushed. Only the owner may.

        `replay` commits the memory's files afresh on the remote's tip, with `files` as corrections. `remote` takes the
        branch as the git host has it.
        """
        return self._call(Status, "POST", "/resolve", {"choice": choice, **filled(files=files and encode_files(files))})
