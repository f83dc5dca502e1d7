"""Finding every blob that some snapshots need. What they share is visited once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from agentkeep.packs import content
from agentkeep.packs.blobs import Ref
from agentkeep.packs.entries import Entry
from agentkeep.workspace.records import Snapshot
from agentkeep.workspace.service import Workspace

Live = dict[str, dict[int, int]]
"""For each pack, the length of the live blob at each offset."""

_PAGES_AT_ONCE = 500


def live_blobs(workspace: Workspace, snapshots: Iterable[Snapshot]) -> Live:
    """A listing that cannot be read raises `Corrupt`: clean-up must not guess what lay below it."""
    live: Live = defaultdict(dict)
    expanded: set[Ref] = set()

    def mark(ref: Ref) -> None:
        live[ref.pack][ref.offset] = max(ref.length, live[ref.pack].get(ref.offset, 0))

    for entry in _files(workspace, snapshots, pages := set[Ref]()):
        if entry.ref and not content.is_listed(entry):
            mark(entry.ref)
        elif entry.ref and entry.ref not in expanded:
            expanded.add(entry.ref)
            for ref, _ in content.parts(workspace.listings.reader, entry):
                mark(ref)
    for page in pages:
        mark(page)
    return dict(live)


def _files(workspace: Workspace, snapshots: Iterable[Snapshot], seen: set[Ref]) -> Iterator[Entry]:
    """The files on each distinct page of listings. The pages are added to `seen`."""
    waiting = {snapshot.root.ref for snapshot in snapshots if snapshot.root.ref}
    while waiting:
        batch = [waiting.pop() for _ in range(min(len(waiting), _PAGES_AT_ONCE))]
        seen.update(batch)
        for page in workspace.listings.pages(batch).values():
            if isinstance(page, list):
                below = {part.ref for part in page}
            else:
                below = {entry.ref for entry in page.values() if entry.kind == "folder" and entry.ref}
                yield from (entry for entry in page.values() if entry.kind == "file")
            waiting |= below - seen
