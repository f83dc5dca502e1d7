"""What one save or restore works with."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from agentkeep.client.config import mounted_folders
from agentkeep.client.workspace import recovery
from agentkeep.client.workspace.folder import Folder
from agentkeep.client.workspace.remote import RemoteWorkspace
from agentkeep.client.workspace.reports import Progress
from agentkeep.client.workspace.state import upgrade
from agentkeep.client.workspace.state.database import FolderState, locked_state
from agentkeep.errors import Invalid

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class FolderContext:
    """A folder, its state and its workspace. `excluded` paths are never read, written or counted as deleted."""

    remote: RemoteWorkspace
    folder: Folder
    state: FolderState
    excluded: frozenset[str]
    progress: Progress
    unheard_conflicts: dict[str, str]
    """Those of an earlier save, whose answer was lost."""

    def begin_turn(self) -> None:
        """Commit the state before the base moves, and leave a sign on the folder that any other state is outdated."""
        turn = os.urandom(8).hex()
        self.state.header.turns = [turn, self.folder.turn(self.remote.agent_id)]
        self.state.commit()
        self.folder.set_turn(self.remote.agent_id, turn)


@contextmanager
def open_context(
    remote: RemoteWorkspace, home: Path, path: PathLike, exclude: Iterable[PathLike], progress: Progress
) -> Iterator[FolderContext]:
    with Folder(path) as folder:
        # Memories have a store of their own, and restoring an old copy over one would undo what others wrote there.
        apart = (home, *mounted_folders(home), *exclude)
        within = {os.path.relpath(os.path.realpath(each), folder.path) for each in apart}
        if "." in within:
            raise Invalid(
                f"{folder.path} holds agentkeep's own state or a memory, so it cannot be a workspace. Use another "
                "folder, such as the one above it."
            )
        excluded = frozenset(each for each in within if each.partition("/")[0] != "..")
        with locked_state(home, remote.agent_id, folder) as state:
            upgrade.take_over(folder, state)
            recovery.after_restore(folder, state)
            unheard_conflicts = recovery.after_save(remote, state)
            recovery.after_other_state(folder.turn(remote.agent_id), state)
            yield FolderContext(remote, folder, state, excluded, progress, unheard_conflicts)
