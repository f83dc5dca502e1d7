"""`manifest.json`: an export's list of its files and their hashes, against which an import checks the archive."""

import json
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from agentkeep.rules.json_values import has_more_values
from agentkeep.rules.template import DATA_FOLDER
from agentkeep.snapshots.entries import Entry, is_under, quote
from agentkeep.workspace.data.limits import MAX_MEMBERS, corrupt, past_limit, refusal

NAME = "manifest.json"
FORMAT_VERSION = 1
MAX_VALUES = 10 * MAX_MEMBERS
"""Parsed JSON can take thirty times the memory of its text, so its values are counted first."""


class ManifestEntry(NamedTuple):
    """One file that a manifest lists. Other tools may leave out the size or the hash."""

    path: str
    size: float | None
    sha256: str | None


def write(
    *,
    agent_name: str,
    exported_at: datetime,
    snapshot: str | None,
    data_paths: Sequence[str],
    entries: Mapping[str, Entry],
    skipped: Sequence[str],
    warnings: Sequence[str],
) -> bytes:
    files = ((path, entry) for path, entry in entries.items() if entry.kind == "file")
    document = {
        "format_version": FORMAT_VERSION,
        "agent_name": agent_name,
        "exported_at": f"{exported_at:%Y-%m-%dT%H:%M:%SZ}",
        "snapshot": snapshot,
        "data_root": f"{DATA_FOLDER}/",
        "data_paths": data_paths,
        "skipped": skipped,
        "warnings": warnings,
        "files": [{"path": quote(path), "size": entry.size, "sha256": entry.sha256} for path, entry in files],
    }
    return json.dumps(document, ensure_ascii=False).encode() + b"\n"


def read(raw: bytes) -> list[ManifestEntry] | None:
    """The files that a manifest lists, which may be none. None if it is some other program's `manifest.json`."""
    if has_more_values(raw, MAX_VALUES):
        raise past_limit(f"The archive's {NAME} has too many values", MAX_VALUES)
    try:
        document = json.loads(raw)
    except (ValueError, RecursionError):
        raise corrupt(f"its {NAME} is not valid JSON") from None
    if not isinstance(document, dict) or not document.keys() & {"format_version", "data_root", "files"}:
        return None
    if (version := document.get("format_version", FORMAT_VERSION)) not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise refusal(
            f"The archive has format_version {ascii(version)[:40]}, and this release reads {FORMAT_VERSION}. "
            "Upgrade agentkeep.",
            "newer_format",
        )
    if not isinstance(files := document.get("files") or [], list):
        raise corrupt(f"`files` in its {NAME} is not a list")
    return [_listed(each) for each in files]


def verify(listed: Sequence[ManifestEntry], entries: Mapping[str, Entry], skipped: Collection[str]) -> set[str]:
    """Raise unless every listed file is there, with its size and hash. Return the paths that were verified."""
    # Unpacking and packing again on macOS can change how an accented letter is encoded.
    spellings = {_composed(quote(path)): path for path in entries} | {quote(path): path for path in entries}
    verified = set()
    for each in listed:
        named = each.path if is_under(each.path, DATA_FOLDER) else f"{DATA_FOLDER}/{each.path}"
        path = spellings.get(named) or spellings.get(quote(named)) or spellings.get(_composed(named))
        if path is None and each.path not in skipped and each.path != NAME:
            raise _mismatch(each, "is not in the archive")
        if path is not None:
            _compare(each, entries[path])
            verified.add(path)
    return verified


def _compare(listed: ManifestEntry, entry: Entry) -> None:
    if entry.kind != "file":
        if listed.sha256 not in (None, entry.sha256):
            raise _mismatch(listed, f"is a {entry.kind} in the archive")
    elif listed.size not in (None, entry.size):
        raise _mismatch(listed, f"has {entry.size:,} bytes in place of {listed.size:,}")
    elif listed.sha256 not in (None, entry.sha256):
        raise _mismatch(listed, "has another SHA-256")


def _listed(row: Any) -> ManifestEntry:
    match {"path": row} if isinstance(row, str) else row:
        case {"path": str(path), **rest}:
            size, sha256 = rest.get("size"), rest.get("sha256") or None
            if isinstance(size, int | float | None) and isinstance(sha256, str | None):
                return ManifestEntry(path.removeprefix("./").removesuffix("/"), size, sha256 and sha256.lower())
    raise corrupt(f"an entry of `files` in its {NAME} is not a path with a size and a SHA-256")


def _composed(path: str) -> str:
    return unicodedata.normalize("NFC", path)


def _mismatch(listed: ManifestEntry, fault: str) -> Exception:
    return refusal(
        f"{listed.path[:200]!r} is listed in {NAME}, but {fault}. The archive was changed after it was made: copy it "
        f"again, or if you changed it on purpose, leave {NAME} out.",
        "manifest_mismatch",
    )
