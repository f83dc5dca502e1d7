"""The refs of a nested git repository, merged by name. Where both sides moved one, both commits keep a ref."""

import re
from collections.abc import Mapping
from itertools import count

from agentkeep.snapshots.blobs import digest
from agentkeep.snapshots.entries import Entry, conflict_path, parents, path_problem

Ref = Entry | bytes
"""A loose ref's file, or the object id of a packed one."""

_PACKED_ROW = re.compile(rb"([0-9a-f]{40}|[0-9a-f]{64}) (refs/\S+)")


def unpack(content: bytes) -> dict[str, Ref] | None:
    """The refs in a `packed-refs` file, or None if it is not one."""
    packed: dict[str, Ref] = {}
    for line in content.splitlines():
        if not line.startswith((b"#", b"^")):
            row = _PACKED_ROW.fullmatch(line)
            if row is None or path_problem(name := row[2].decode(errors="surrogateescape")):
                return None
            packed[name] = row[1]
    return packed


def pack(packed: Mapping[str, bytes]) -> bytes:
    """A `packed-refs` file. It does not claim to say what tags point to, so git looks that up."""
    rows = sorted((name.encode(errors="surrogateescape"), target) for name, target in packed.items())
    return b"# pack-refs with: sorted \n" + b"".join(b"%s %s\n" % (target, name) for name, target in rows)


def merge(
    base: Mapping[str, Ref], ours: Mapping[str, Ref], theirs: Mapping[str, Ref]
) -> tuple[dict[str, Ref], dict[str, str]]:
    """The merged refs, and the new name of each that gave way. Ours keeps the name, and a move outlives a deletion."""
    merged, losers = dict(theirs), {}
    for name in sorted(base.keys() | ours.keys()):
        was, our, their = (_value(side.get(name)) for side in (base, ours, theirs))
        if our in (was, their):
            continue
        if not our:
            if their == was:
                merged.pop(name, None)
            continue
        merged[name] = ours[name]
        if their and their != was:
            losers[name] = theirs[name]
            # The saver went on from this copy, so each writer has one at most.
            if was and (copy := _copy_name(name, base[name])) not in ours and _value(merged.get(copy)) == was:
                del merged[copy]
    aside = [(name, name, ref) for name, ref in losers.items()]
    for name in sorted(merged):  # git cannot have both `a` and `a/b`
        if above := next((each for each in parents(name) if each in merged), None):
            loser = name if above in ours else above
            aside.append((loser, above, merged.pop(loser)))
    copies = {}
    for name, beside, ref in aside:
        names = (_copy_name(beside, ref, number) for number in count())
        copies[name] = next(copy for copy in names if _value(merged.get(copy, ref)) == _value(ref))
        merged.setdefault(copies[name], ref)
    return merged, copies


def _value(ref: Ref | None) -> str:
    """The hash of the ref as a loose one, so that no loose ref has to be read. Empty if there is none."""
    return digest(ref + b"\n") if isinstance(ref, bytes) else ref.sha256 if ref else ""


def _copy_name(name: str, ref: Ref, number: int = 0) -> str:
    return conflict_path(name, Entry("file", 0, 0, sha256=_value(ref)), number)
