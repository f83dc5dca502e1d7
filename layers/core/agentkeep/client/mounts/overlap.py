"""What to do with a folder that was edited again while an earlier save of it was under way. Pure functions."""

from agentkeep.client.mounts.scanning import Changes, Index, Stamp


def overlaid(index: Index, changes: Changes) -> Index:
    """The index of the folder once it holds `changes`."""
    kept = {path: stamp for path, stamp in index.items() if path not in changes}
    return kept | {path: Stamp.of(content) for path, content in changes.items() if content is not None}


def appended(before: bytes | None, after: bytes | None) -> bytes | None:
    """What was added at the end, if that is the whole difference."""
    return after[len(before) :] if before is not None and after is not None and after.startswith(before) else None
