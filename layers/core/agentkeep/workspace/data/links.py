"""Whether a symbolic link stays inside `data/`, following other links as the system would."""

from collections.abc import Callable

from agentkeep.rules.template import DATA_FOLDER
from agentkeep.snapshots.entries import Entry
from agentkeep.workspace.data.limits import MAX_LINK_STEPS

LEADS_OUT = f"leads out of {DATA_FOLDER}/"


def problem(path: str, target: str, lookup: Callable[[str], Entry | None]) -> str | None:
    """What is wrong with the link at `path`, as the end of a sentence. A link to nothing is fine."""
    here, ahead = path.split("/")[:-1], target.split("/")[::-1]
    if target.startswith("/"):
        return LEADS_OUT
    for _ in range(MAX_LINK_STEPS):
        if not ahead:
            return None if here else LEADS_OUT
        name = ahead.pop()
        if name in ("", "."):
            continue
        if not here and name != DATA_FOLDER:
            return LEADS_OUT
        if name == "..":
            here.pop()
        elif (entry := lookup("/".join([*here, name]))) is None or entry.kind != "link":
            here.append(name)
        elif entry.target.startswith("/"):
            return LEADS_OUT
        else:
            ahead += entry.target.split("/")[::-1]
    return "goes round in circles"
