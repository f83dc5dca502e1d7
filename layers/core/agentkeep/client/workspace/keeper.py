"""Keeping a folder and the service in step, both ways, for as long as an agent works."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from typing import Any

from agentkeep.client.workspace.context import FolderContext
from agentkeep.client.workspace.plan import RestorePolicy
from agentkeep.client.workspace.remote import RemoteWorkspace
from agentkeep.client.workspace.reports import Restored, Saved
from agentkeep.client.workspace.restore import UNSAVED, Restore
from agentkeep.client.workspace.save import HELD, Save, SaveOptions
from agentkeep.errors import AgentkeepError, Conflict, Forbidden, NotFound, Unauthorized

OpenContext = Callable[[], AbstractContextManager[FolderContext]]
INTERVAL_SECONDS = 3.0
_REST_PER_WORK = 4
"""However large the folder, keeping it takes at most a fifth of the time."""
_MAX_REST_SECONDS = 60


class Keeper:
    """Saves a folder and brings in others' changes, again and again. `report` is told each thing worth knowing, once.

    `restored` and `saved` are the reports of the first restore and of the latest save.
    """

    def __init__(self, remote: RemoteWorkspace, context: OpenContext, report: Callable[[str], None]) -> None:
        self._remote, self._context, self._report = remote, context, report
        self._followed: str | None = None
        self._held: set[str] = set()
        self._told: set[str] = set()
        self.restored: Restored | None = None
        self.saved: Saved | None = None

    def start(self) -> None:
        """Restore the folder. Unsaved work from an earlier run stays, to be merged by the first save.

        In a folder that is new to this agent, a file that differs is more likely the image's default than newer work.
        """
        with self._context() as context, self._remote.lease() as lease:
            policy: RestorePolicy = "restore" if context.state.snapshot else "set-aside"
            self.restored = restored = Restore(context, lease, policy).run()
        self._tell(restored.notes())
        if restored.failed:
            raise AgentkeepError(
                f"{min(restored.failed)!r} was not restored, and an agent must not start on part of its workspace. "
                "Remove the cause that is named above, or delete that path from the workspace.",
                code="restore_incomplete",
            )
        self._followed = None if set(restored.kept.values()) - {UNSAVED} else restored.snapshot

    def step(self, *, follow: bool = True) -> Saved:
        """Save what changed here, and then bring what changed elsewhere."""
        self._remote.refresh()
        with self._context() as context:
            save = Save(context, SaveOptions("hold"))
            self.saved = saved = save.run(self._held)
            self._held = {path for path, why in saved.not_deleted.items() if why == HELD}
            notes = saved.notes()
            diverged = saved.merged or saved.conflicts or saved.not_deleted.keys() - self._held
            if save.onto == self._followed and not diverged:
                self._followed = saved.snapshot
            elif follow or diverged:
                with self._remote.lease() as lease:
                    followed = Restore(context, lease, "follow").run()
                self._followed = None if followed.kept or followed.failed else followed.snapshot
                notes += followed.notes()
        self._tell(notes)
        return saved

    def keep(self, stop: threading.Event, interval: float = INTERVAL_SECONDS) -> None:
        """Step until `stop` is set. A failure that may pass is reported and waited out; any other is raised."""
        rest = interval
        while not stop.wait(rest):
            began = time.monotonic()
            try:
                self.step()
            except (AgentkeepError, OSError) as error:
                replaced = isinstance(error, Conflict) and error.code == "agent_replaced"
                if replaced or isinstance(error, Unauthorized | Forbidden | NotFound):
                    raise
                self._tell([f"The workspace is not being saved; trying again. {error}"])
                rest = max(interval, min(rest * 2, _MAX_REST_SECONDS))
            else:
                rest = max(interval, min((time.monotonic() - began) * _REST_PER_WORK, _MAX_REST_SECONDS))

    @contextmanager
    def in_background(self, interval: float = INTERVAL_SECONDS) -> Iterator[None]:
        """Keep the folder during the block, and save once more at its end, however it ends."""
        stop = threading.Event()

        def keep() -> None:
            try:
                self.keep(stop, interval)
            except AgentkeepError as error:
                self._report(f"The workspace is no longer being saved. {error}")

        thread = threading.Thread(target=keep, name="agentkeep-workspace", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            self.step(follow=False)

    def summary(self) -> dict[str, Any]:
        return {"restored": self.restored and asdict(self.restored), "saved": self.saved and asdict(self.saved)}

    def _tell(self, notes: list[str]) -> None:
        """Report the notes, except those that were true at the last step too."""
        for note in notes:
            if note not in self._told:
                self._report(note)
        self._told = set(notes)
