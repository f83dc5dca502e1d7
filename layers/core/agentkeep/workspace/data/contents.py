"""The first step of an import: reading an archive's files into a draft, without changing the workspace."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import IO

from agentkeep.errors import Invalid
from agentkeep.rules.paths import tidied
from agentkeep.rules.template import DATA_FOLDER
from agentkeep.snapshots.entries import Entry, folder, is_under, link, parents, path_problem, same_content
from agentkeep.wording import some_of
from agentkeep.workspace.data import links, manifest, tar
from agentkeep.workspace.data.limits import MAX_MANIFEST_BYTES, NameCounter, corrupt, past_limit, refusal
from agentkeep.workspace.data.unpacked import TarStream
from agentkeep.workspace.draft import Draft

OUTSIDE = f"outside {DATA_FOLDER}/"
SPECIAL = "a device, pipe or socket"
MACOS = "macOS metadata"

_APPLE_DOUBLE = b"\x00\x05\x16\x07"
_NAMED_IN_A_MESSAGE = 5


@dataclass
class ArchiveContents:
    """What an archive holds for `data/`, and what was left out.

    `entries` holds every folder too; those in `implied` had no header. `skipped` gives the reason for each path.
    """

    entries: dict[str, Entry] = field(default_factory=dict)
    implied: set[str] = field(default_factory=set)
    skipped: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def read(draft: Draft, source: IO[bytes], limit: int) -> ArchiveContents:
    """Read and verify a whole archive, which may unpack to `limit` bytes. File content is stored through `draft`."""
    return _ArchiveReader(draft, TarStream(source, limit)).whole()


def list_paths(paths: list[str]) -> str:
    return some_of(paths, _NAMED_IN_A_MESSAGE, lambda path: repr(path[:200]))


def bad_link(path: str, target: str, problem: str) -> Exception:
    return refusal(
        f"{path[:200]!r} is a link to {target[:200]!r}, which {problem}. Leave it out, or archive the file itself "
        "(tar --dereference --hard-dereference).",
        "unsafe_link",
    )


class _ArchiveReader:
    """Sorts an archive's members into entries and skipped paths, and then checks them against the manifest."""

    def __init__(self, draft: Draft, archive: TarStream) -> None:
        self._draft = draft
        self._archive = archive
        self._names = NameCounter()
        self._found = ArchiveContents()
        self._listed: list[manifest.ManifestEntry] = []
        self._replaced: list[str] = []
        self._apple_doubles: set[str] = set()

    def whole(self) -> ArchiveContents:
        found = self._found
        for member in tar.members(self._archive):
            self._take(member)
        verified = manifest.verify(self._listed, found.entries, found.skipped) if self._listed else set()
        self._drop_macos_metadata(keep=verified)
        unlisted = [path for path, entry in found.entries.items() if entry.kind == "file" and path not in verified]
        if self._listed and unlisted:
            found.warnings.append(f"Not listed in {manifest.NAME}, and so not verified: {list_paths(unlisted)}.")
        if self._replaced:
            found.warnings.append(
                f"In the archive more than once, and the last was taken: {list_paths(self._replaced)}."
            )
        return found

    def _take(self, member: tar.Member) -> None:
        path = _path_of(member.name)
        self._names.count(path, member.target)
        if path == manifest.NAME and member.kind == "file":
            self._take_manifest(member)
        elif path == DATA_FOLDER and member.kind == "link":
            raise bad_link(path, member.target, links.LEADS_OUT)
        elif not is_under(path, DATA_FOLDER) or (path == DATA_FOLDER and member.kind != "folder"):
            if path:
                self._found.skipped[path] = OUTSIDE
        elif member.kind == "special":
            self._found.skipped[path] = SPECIAL
        elif problem := path_problem(path):
            raise refusal(f"{path[:200]!r} cannot be restored: {problem}. Rename it, or leave it out.", "unsafe_path")
        else:
            self._add(path, self._entry(path, member))

    def _take_manifest(self, member: tar.Member) -> None:
        if member.size > MAX_MANIFEST_BYTES:
            raise past_limit(f"The archive's {manifest.NAME} has {member.size:,} bytes", MAX_MANIFEST_BYTES)
        if (listed := manifest.read(b"".join(member.content))) is None:
            self._found.skipped[manifest.NAME] = OUTSIDE
        self._listed = listed or self._listed

    def _entry(self, path: str, member: tar.Member) -> Entry:
        """A member as a snapshot entry. Its owner can always read it, and it never runs as another user."""
        if member.kind == "folder":
            return folder(member.mode & 0o3777 | 0o700, member.mtime_ns)
        if member.kind == "file":
            return self._draft.file(
                path, self._noting_apple_double(path, member), member.mode & 0o777 | 0o400, member.mtime_ns
            )
        if member.kind == "hard link":
            return self._copy(path, member.target)
        try:
            return link(member.target, member.mtime_ns)
        except Invalid:
            raise bad_link(path, member.target, "is not a path") from None

    def _noting_apple_double(self, path: str, member: tar.Member) -> Iterator[bytes]:
        if (first := next(member.content, b"")).startswith(_APPLE_DOUBLE):
            self._apple_doubles.add(path)
        return chain([first], member.content)

    def _copy(self, path: str, target: str) -> Entry:
        """The entry that a hard link points to. Its size counts against the limit again."""
        if not is_under(original := _path_of(target), DATA_FOLDER):
            raise bad_link(path, target, links.LEADS_OUT)
        if (entry := self._found.entries.get(original)) is None or entry.kind == "folder":
            raise corrupt(f"{path[:200]!r} is a hard link to {target[:200]!r}, which it does not hold")
        self._archive.count(entry.size)
        return entry

    def _add(self, path: str, entry: Entry) -> None:
        """Record an entry, and the folders above it that had no header."""
        entries, implied = self._found.entries, self._found.implied
        for parent in parents(path):
            if parent in entries:
                _require_alike(parent, entries[parent], folder())
                break
            self._names.count(parent)
            entries[parent] = folder()
            implied.add(parent)
        if earlier := entries.get(path):
            _require_alike(path, earlier, entry)
            if not same_content(earlier, entry):
                self._replaced.append(path)
        entries[path] = entry
        implied.discard(path)

    def _drop_macos_metadata(self, keep: set[str]) -> None:
        entries = self._found.entries
        needed = keep | {parent for path in keep if "__MACOSX" in path for parent in parents(path)}
        for path in [path for path in entries if path not in needed and self._is_macos_metadata(path)]:
            del entries[path]
            self._found.skipped[path] = MACOS

    def _is_macos_metadata(self, path: str) -> bool:
        parent, _, name = path.rpartition("/")
        if "__MACOSX" in path.split("/"):
            return True
        if self._found.entries[path].kind != "file":
            return False
        describes_another = path in self._apple_doubles or f"{parent}/{name[2:]}" in self._found.entries
        return name == ".DS_Store" or (name.startswith("._") and describes_another)


def _path_of(name: str) -> str:
    """A member's name without `./` and doubled slashes."""
    if name.startswith("/") or ".." in name.split("/"):
        raise refusal(
            f"{name[:200]!r} is an absolute path or holds `..`, so it could land anywhere. Make the archive from the "
            f"folder above {DATA_FOLDER}/, with: tar -czf data.tar.gz {DATA_FOLDER}/ (gzip is optional).",
            "unsafe_path",
        )
    return tidied(name)


def _require_alike(path: str, one: Entry, other: Entry) -> None:
    if (one.kind == "folder") != (other.kind == "folder"):
        raise refusal(
            f"The archive holds {path[:200]!r} both as a {one.kind} and as a {other.kind}. Make it again.",
            "unsafe_path",
        )
