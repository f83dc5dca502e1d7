"""Blobs, references to them, and pages: the blobs that hold JSON."""

import hashlib
import json
import re
from typing import Any, NamedTuple

from agentkeep.errors import Corrupt

FORMAT = 1
PACK_HEADER = b"agentkeep pack %d\n" % FORMAT
PACK_BYTES = 8 << 20
"""A pack is closed once it has this size."""
MAX_BLOB_BYTES = 16 << 20
MAX_PACK_BYTES = PACK_BYTES + MAX_BLOB_BYTES
MAX_PACK_BLOBS = 16_000
"""This keeps the `Placement` of the most ragged pack within one row of the table."""

SHA256 = re.compile(r"[0-9a-f]{64}")
PACK_ID = re.compile(r"[0-9a-f]{16}-[0-9]{1,6}")


class Ref(NamedTuple):
    """`size` bytes with this hash, compressed into `length` bytes at `offset` of the pack as it was first written."""

    sha256: str
    size: int
    pack: str
    offset: int
    length: int


def digest(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def pack_id(lease: str, number: int) -> str:
    return f"{lease}-{number}"


def lease_of(pack: str) -> str:
    return pack.partition("-")[0]


def within(value: object, low: int, high: int) -> bool:
    """Whether a value from JSON is a whole number in this range, ends included."""
    return type(value) is int and low <= value <= high


def parse_ref(row: Any) -> Ref:
    """A reference from JSON that anyone may have written. Raises `ValueError`."""
    match row:
        case [str(sha256), size, str(pack), offset, length] if (
            SHA256.fullmatch(sha256)
            and PACK_ID.fullmatch(pack)
            and within(size, 1, MAX_BLOB_BYTES)
            and within(offset, 0, MAX_PACK_BYTES)
            and within(length, 1, min(size + size // 128 + 128, MAX_PACK_BYTES - offset))
        ):
            return Ref(sha256, size, pack, offset, length)
    raise ValueError("a reference is malformed")


def encode_page(kind: str, rows: list[Any]) -> bytes:
    # ASCII escapes carry the lone surrogates that stand for a name's bytes outside UTF-8.
    return json.dumps({"format": FORMAT, "kind": kind, "rows": rows}, separators=(",", ":")).encode()


def decode_page(data: bytes, *kinds: str) -> tuple[str, list[Any]]:
    """The kind and the rows of a page, which must be of one of `kinds`."""
    try:
        page = json.loads(data)
    except (ValueError, RecursionError):
        page = None
    match page:
        case {"format": int(version)} if version > FORMAT:
            raise Corrupt(
                f"This snapshot has format {version}, and this release reads up to {FORMAT}. Upgrade agentkeep.",
                code="newer_format",
            )
        case {"format": int(), "kind": str(kind), "rows": list(rows)} if kind in kinds:
            return kind, rows
    raise damaged(f"a page of {kinds[0]} cannot be read")


def damaged(what: str) -> Corrupt:
    return Corrupt(
        f"The stored workspace is damaged: {what}. To see which files and snapshots are affected, run: "
        "agentkeep workspace verify"
    )
