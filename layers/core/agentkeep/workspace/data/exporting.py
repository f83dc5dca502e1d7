"""Export: `data/` of one snapshot becomes a tar in the object store, to be fetched by presigned URL."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Self

from pydantic import Field

from agentkeep.agents.receipts import Receipt
from agentkeep.agents.registry import Agent
from agentkeep.errors import BadConfig, Conflict
from agentkeep.rules.template import DATA_FOLDER, TEMPLATE_FILE, DataPaths, read_data_paths
from agentkeep.snapshots.entries import Entry, folder, quote
from agentkeep.snapshots.tree import Tree
from agentkeep.stores.backend import Backend
from agentkeep.stores.clock import moment
from agentkeep.stores.objects import SCRATCH
from agentkeep.stores.records import Value
from agentkeep.workspace import leases
from agentkeep.workspace.data import links, manifest, tar
from agentkeep.workspace.data.contents import list_paths
from agentkeep.workspace.data.limits import MAX_MANIFEST_BYTES, NameCounter, past_limit
from agentkeep.workspace.data.unpacked import BLOCK
from agentkeep.workspace.service import Workspace

OPERATION = "export"
LINK_SECONDS = 3600
MAX_TEMPLATE_BYTES = 4 << 20


class Exported(Value):
    """The result of an export: what the archive holds, and where to fetch it."""

    id: str
    agent_name: str
    snapshot: str | None
    filename: str
    size_bytes: int
    sha256: str = Field(description="Of the whole tar")
    file_count: int
    skipped: list[str] = Field(description="Links that were left out, because an import would refuse them")
    warnings: list[str]
    url: str = Field(description="Fetch it without the token. If it starts with `/`, it is relative to the service")
    expires_at: datetime = Field(description="When `url` stops working")

    def relinked(self, backend: Backend) -> Self:
        return self.changed(**_link(backend, self.id, self.filename))


def key_of(export_id: str) -> str:
    return f"{SCRATCH}exports/{export_id}"


def perform(backend: Backend, agent: Agent, params: dict[str, Any], receipt: Receipt) -> Exported:
    """Run the `export` operation: write the archive to the object store, and return a link to it."""
    assert receipt.key, "an operation's receipt has its id as the key"
    workspace, now, digest = Workspace(backend, agent), moment(backend.clock.now()), hashlib.sha256()

    def hashed(pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            digest.update(piece)
            yield piece

    with leases.holding(workspace, params["snapshot"]) as snapshot:
        tree = workspace.tree(snapshot)
        entries, skipped = _without_unsafe_links(_data_of(tree))
        declared = _declared_data_paths(tree)
        warnings = [*declared.warnings, *_warnings(entries, skipped)]
        described = manifest.write(
            agent_name=agent.name,
            exported_at=now,
            snapshot=snapshot.id if snapshot else None,
            data_paths=declared.patterns,
            entries=entries,
            skipped=skipped,
            warnings=warnings,
        )
        _check_size(described, entries, backend.settings.archive_limit_bytes)
        size = backend.objects.put_stream(key_of(receipt.key), hashed(_archive(tree, described, entries, now)))
    filename = f"{agent.name}-data-{now:%Y%m%dT%H%M%SZ}.tar"
    return Exported(
        id=receipt.key,
        agent_name=agent.name,
        snapshot=snapshot.id if snapshot else None,
        filename=filename,
        size_bytes=size,
        sha256=digest.hexdigest(),
        file_count=sum(entry.kind != "folder" for entry in entries.values()),
        skipped=skipped,
        warnings=warnings,
        **_link(backend, receipt.key, filename),
    )


def _data_of(tree: Tree) -> dict[str, Entry]:
    """Everything under `data/`, each folder directly before what it holds, as tar expects.

    Readers expect every name to begin with `data/`, so the folder itself is there only if it has a mode of its own.
    """
    if (top := tree.lookup(DATA_FOLDER)) and top.kind != "folder":
        raise Conflict(
            f"{DATA_FOLDER} is a {top.kind} in the workspace, so what it stands for was never saved. Make it a "
            "folder, save the workspace, and export again.",
            code="not_a_folder",
        )
    names, found = NameCounter(), []
    names.count(manifest.NAME)
    for path, entry in tree.walk(DATA_FOLDER):
        names.count(path, entry.target)
        if path != DATA_FOLDER or entry.mode != folder().mode:
            found.append((path, entry))
    return dict(sorted(found, key=lambda row: row[0].replace("/", "\0")))


def _without_unsafe_links(entries: dict[str, Entry]) -> tuple[dict[str, Entry], list[str]]:
    unsafe = {path for path, each in entries.items() if each.target and links.problem(path, each.target, entries.get)}
    return {path: entry for path, entry in entries.items() if path not in unsafe}, sorted(map(quote, unsafe))


def _declared_data_paths(tree: Tree) -> DataPaths:
    """The template's `data_paths`. A fault there is only a warning, so that it keeps nobody from their data."""
    entry = tree.lookup(TEMPLATE_FILE)
    if entry is None:
        return DataPaths((), ())
    if entry.kind != "file" or entry.size > MAX_TEMPLATE_BYTES:
        return DataPaths(
            (), (f"{TEMPLATE_FILE} was not read: it must be a file of up to {MAX_TEMPLATE_BYTES:,} bytes.",)
        )
    try:
        return read_data_paths(tree.read(entry))
    except BadConfig as error:
        return DataPaths((), (f"The manifest has no data_paths. {error.detail}",))


def _warnings(entries: Mapping[str, Entry], skipped: list[str]) -> Iterator[str]:
    if skipped:
        yield f"Links that do not end inside {DATA_FOLDER}/ were left out: {list_paths(skipped)}."
    if all(entry.kind == "folder" for entry in entries.values()):
        yield f"The workspace has no files under {DATA_FOLDER}/. Was it saved? See: agentkeep workspace save --help"


def _check_size(described: bytes, entries: Mapping[str, Entry], limit: int) -> None:
    """Refuse, before anything is written, an archive that an import would find too large."""
    if len(described) > MAX_MANIFEST_BYTES:
        raise past_limit(f"The archive's {manifest.NAME} would have {len(described):,} bytes", MAX_MANIFEST_BYTES)
    sizes = [len(described), *(entry.size for entry in entries.values() if entry.kind == "file")]
    headers = BLOCK + sum(len(tar.header(path, entry)) for path, entry in entries.items())
    if (size := headers + sum(each + len(tar.padding(each)) for each in sizes) + len(tar.END)) > limit:
        raise past_limit(f"The archive would have {size:,} bytes", limit)


def _archive(tree: Tree, described: bytes, entries: Mapping[str, Entry], now: datetime) -> Iterator[bytes]:
    yield tar.header(manifest.NAME, Entry("file", 0o644, int(now.timestamp()) * 10**9, len(described)))
    yield described + tar.padding(len(described))
    for (path, entry), stream in zip(entries.items(), tree.streams(list(entries.values())), strict=True):
        yield tar.header(path, entry)
        if entry.kind == "file":
            yield from stream
            yield tar.padding(entry.size)
    yield tar.END


def _link(backend: Backend, export_id: str, filename: str) -> dict[str, Any]:
    url = backend.objects.presign_get(key_of(export_id), seconds=LINK_SECONDS, filename=filename).url
    return {"url": url, "expires_at": moment(backend.clock.now() + LINK_SECONDS)}
