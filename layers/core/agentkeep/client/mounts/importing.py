"""Reading a folder of notes that a user already has."""

from pathlib import Path

from agentkeep.client.mounts.mount import Notify
from agentkeep.client.mounts.scanning import Changes, scan
from agentkeep.errors import Invalid, RulesBroken


def notes_in(folder: Path, notify: Notify) -> Changes:
    """Every file below the folder. `.git` and macOS's `.DS_Store` are left out; what no memory can hold is refused."""
    try:
        found = scan(folder, {})
    except OSError as error:
        message = f"Cannot read the folder {folder}: {error.strerror}. Check the path."
        raise Invalid(message, code="unreadable_file") from None
    for path in [path for path in found.obstacles if path.rpartition("/")[2] == ".git"]:
        notify(f"{folder / path} is left out: only the files are imported, not their history.")
        del found.obstacles[path]
    files = {path: content for path, content in found.changes.items() if path.rpartition("/")[2] != ".DS_Store"}
    if found.obstacles:
        raise RulesBroken.listing(list(found.obstacles.values()), "Nothing was imported.")
    if not files:
        raise Invalid(f"{folder} holds no files. Name the folder that has your notes.", code="nothing_to_import")
    return files
