"""The ignore rules of a snapshot that is being restored."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING

from agentkeep.client.workspace.folder import Folder
from agentkeep.client.workspace.remote import Lease
from agentkeep.client.workspace.survey import IGNORE_FILE
from agentkeep.snapshots.entries import join

if TYPE_CHECKING:
    from agentkeep.rules.ignores import IgnoreRules


class ArrivingRules:
    """Reads an ignore file only when it is asked about, and fetches none that the folder has already.

    Only the ignore files at a path that `counts` have any effect.
    """

    def __init__(self, folder: Folder, lease: Lease, counts: Callable[[str], bool] = lambda path: True) -> None:
        self._folder, self._lease, self._counts = folder, lease, counts

    def ignores(self, path: str, *, is_folder: bool) -> bool:
        return self._rules.ignores(path, is_folder)

    @cached_property
    def _rules(self) -> "IgnoreRules":
        from agentkeep.rules.ignores import IgnoreRules

        return IgnoreRules(self._read)

    def _read(self, parent: str) -> bytes | None:
        from agentkeep.rules.ignores import MAX_IGNORE_BYTES

        entry = self._lease.tree.lookup(path := join(parent, IGNORE_FILE))
        if entry is None or entry.kind != "file" or entry.size > MAX_IGNORE_BYTES or not self._counts(path):
            return None
        with suppress(OSError):
            if (here := self._folder.head(path, entry.size)) and sha256(here).hexdigest() == entry.sha256:
                return here
        return self._lease.tree.read(entry)
