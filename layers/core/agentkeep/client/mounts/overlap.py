"""What to do with a folder that was edited again while an earlier save of it was under way. Pure functions."""

from agentkeep.client.mounts.scanning import Changes, Index, Stamp
from agentkeep.rules.file_kinds import ROWS


def overlaid(index: Index, changes: Changes) -> Index:
    """The index of the folder once it holds `changes`."""
    kept = {path: stamp for path, stamp in index.items() if path not in changes}
    return kept | {path: Stamp.of(content) for path, content in changes.items() if content is not None}


def appended(before: bytes | None, after: bytes | None) -> bytes | None:
    """What was added at the end, if that is the whole difference."""
    return after[len(before) :] if before is not None and after is not None and after.startswith(before) else None


def remainder(index: Index, sent: Changes, now: Changes) -> dict[str, bytes | None]:
    """The part of `now` that is still to be saved if `sent` is saved too. Both are changes to the files of `index`.

    Merging the same edit twice is harmless, except in a log or a table, which keeps the rows of both sides. So the
    rows that `sent` appended are taken out.
    """
    rest = {path: content for path, content in now.items() if path not in sent or sent[path] != content}
    for path in rest.keys() & sent.keys():
        first, base = sent[path] or b"", index.get(path, Stamp.of(b""))
        rows = appended(first, rest[path])
        if path.lower().endswith(ROWS) and rows is not None and base.describes(first[: base.size]):
            rest[path] = first[: base.size] + rows
    return rest
