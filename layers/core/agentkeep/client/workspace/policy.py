"""Deciding, for one path, whether a restore may make it as the snapshot has it."""

from typing import Literal

from agentkeep.rules.file_kinds import ROWS
from agentkeep.snapshots.entries import Entry, same, same_content

RestorePolicy = Literal["follow", "restore", "set-aside", "force"]
"""What becomes of work that is not saved.

follow:    bring only what others changed, and leave local changes for the next save to merge.
restore:   make the folder match the snapshot, except where that would lose work.
set-aside: the same, but move such work to another name.
force:     overwrite it.
"""
Step = Literal["agree", "apply", "set-aside", "keep", "leave"]


def step_for(
    policy: RestorePolicy,
    path: str,
    *,
    wanted: Entry | None,
    here: Entry | None,
    base: Entry | None,
    stored: Entry | None,
) -> Step:
    """What to do at one path; `base` and `stored` are as in `Known`. `keep` is reported, and `leave` is not."""
    if same(here, wanted):
        return "agree"
    # Rows that were appended here are new, even if the same ones were appended elsewhere.
    alike = same_content(here, wanted) and not (path.lower().endswith(ROWS) and (base or policy == "follow"))
    if policy == "follow":
        if same(wanted, base):
            return "leave"
        untouched = here is None or alike or same_content(here, base)
        return "apply" if untouched else "leave"
    if here is None or policy == "force" or alike or same_content(here, stored):
        return "apply"
    if stored and here.kind == "file" and (here.size, here.mtime_ns) == (0, stored.mtime_ns):
        return "apply"  # a power cut after a restore can leave a file's name and time, without its content
    return "set-aside" if policy == "set-aside" and wanted else "keep"
