"""The limits on an archive, and the errors that refuse one. An export keeps to them too, so it can be imported."""

from agentkeep.errors import Refused, TooLarge

MAX_MEMBERS = 200_000
"""Files, links and folders, whether or not a folder has a header of its own."""
MAX_NAMES_BYTES = 32 << 20
"""All paths and link targets together, since they are held in memory."""
MAX_HEADER_BYTES = 1 << 20
"""What describes one member: long names, extended attributes and the map of a sparse file."""
MAX_MANIFEST_BYTES = 64 << 20
MAX_LINK_STEPS = 400
"""Names passed while following one link to its end."""


def refusal(fault: str, code: str) -> Refused:
    return Refused(f"{fault} Nothing was imported.", code=code)


def corrupt(fault: str) -> Refused:
    return refusal(
        f"The archive is cut short or damaged: {fault}. Copy it again, or make a new one.", "corrupt_archive"
    )


def past_limit(fault: str, limit: int) -> TooLarge:
    return TooLarge(
        f"{fault}, and the limit is {limit:,}. Nothing was changed. Move less at a time, or move a folder with: "
        "agentkeep workspace save|restore DIR",
        code="archive_too_large",
        limit=limit,
    )


class NameCounter:
    """Counts an archive's members and the bytes of their names, and raises past either limit."""

    def __init__(self) -> None:
        self._members = self._bytes = 0

    def count(self, path: str, target: str = "") -> None:
        self._members += 1
        self._bytes += len((path + target).encode(errors="replace"))
        if self._members > MAX_MEMBERS:
            raise past_limit("The archive has too many files and folders", MAX_MEMBERS)
        if self._bytes > MAX_NAMES_BYTES:
            raise past_limit("The archive's names have too many bytes", MAX_NAMES_BYTES)
