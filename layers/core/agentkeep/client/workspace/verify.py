"""Reading every byte of some snapshots back, and checking every hash."""

from collections.abc import Sequence

from agentkeep.client.workspace.remote import Lease, RemoteWorkspace
from agentkeep.client.workspace.reports import Progress, Verified
from agentkeep.errors import Corrupt
from agentkeep.snapshots.blobs import BlobRef

_Content = tuple[str, int, BlobRef | None]


def verify(remote: RemoteWorkspace, snapshots: Sequence[str], progress: Progress) -> Verified:
    """Check the snapshots. A file that several of them share is read once."""
    report = Verified()
    faults: dict[_Content, str | None] = {}
    for snapshot in snapshots:
        with remote.lease(snapshot) as lease:
            try:
                damaged = _check(lease, faults, report, progress)
            except Corrupt as error:
                damaged = {"": error.detail}
        report.snapshots += 1
        if damaged:
            report.damaged[snapshot] = damaged
    return report


def _check(lease: Lease, faults: dict[_Content, str | None], report: Verified, progress: Progress) -> dict[str, str]:
    files = {path: entry for path, entry in lease.tree.walk() if entry.kind == "file"}
    contents = {path: (entry.sha256, entry.size, entry.ref) for path, entry in files.items()}
    unchecked = {content: files[path] for path, content in sorted(contents.items()) if content not in faults}
    total = report.checked_bytes + sum(entry.size for entry in unchecked.values())
    for content, stream in zip(unchecked, lease.tree.streams(list(unchecked.values())), strict=True):
        report.files += 1
        try:
            for piece in stream:
                report.checked_bytes += len(piece)
                progress(report.checked_bytes, total)
            faults[content] = None
        except Corrupt as error:
            faults[content] = error.detail
    return {path: fault for path, content in contents.items() if (fault := faults[content])}
