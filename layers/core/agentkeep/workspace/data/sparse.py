"""Sparse files, which a tar holds as a map and the parts that are not holes. GNU has spelt the map in four ways."""

import re
import tarfile
from collections.abc import Iterator

from agentkeep.workspace.data.limits import MAX_HEADER_BYTES, corrupt, past_limit
from agentkeep.workspace.data.unpacked import BLOCK, Unpacked, piece_sizes

_DECIMAL = re.compile(r"[0-9]{1,20}")
_OCTAL = re.compile(rb" *([0-7]*)[ \0]*")
_FIELD = 12


def expanded(
    unpacked: Unpacked, header: bytes, records: list[tuple[str, str]], stored: int
) -> tuple[int, Iterator[bytes]] | None:
    """The real size and the content of a member that takes `stored` bytes, or None if it is not sparse."""
    pax = dict(records)
    if header[156:157] == tarfile.GNUTYPE_SPARSE:
        size, numbers = _field(header[483:495]), _map_in_headers(unpacked, header)
    elif "GNU.sparse.major" in pax:
        start = unpacked.position
        size, numbers = number(pax.get("GNU.sparse.realsize", "")), _map_in_content(unpacked)
        stored -= unpacked.position - start
    elif "GNU.sparse.size" in pax:
        listed = [value for key, value in records if key in ("GNU.sparse.offset", "GNU.sparse.numbytes")]
        size = number(pax["GNU.sparse.size"])
        numbers = [number(text) for text in listed or pax.get("GNU.sparse.map", "").split(",")]
    else:
        return None
    parts = list(zip(numbers[::2], numbers[1::2], strict=False))
    if sum(length for _, length in parts) != stored or stored > size:
        raise _bad_map()
    unpacked.count(size - stored)
    return size, _content(unpacked, parts, size)


def number(text: str) -> int:
    if not _DECIMAL.fullmatch(text):
        raise corrupt(f"{text[:40]!r} stands where a size should")
    return int(text)


def _content(unpacked: Unpacked, parts: list[tuple[int, int]], size: int) -> Iterator[bytes]:
    at = 0
    for offset, length in [*(part for part in parts if part[1]), (size, 0)]:
        if offset < at or offset + length > size:
            raise _bad_map()
        yield from map(bytes, piece_sizes(offset - at))
        yield from unpacked.pieces(length)
        at = offset + length


def _map_in_headers(unpacked: Unpacked, header: bytes) -> list[int]:
    fields, more, blocks = bytearray(header[386:482]), header[482], _map_blocks(unpacked)
    while more:
        block = next(blocks)
        fields += block[:504]
        more = block[504]
    return [_field(bytes(fields[at : at + _FIELD])) for at in range(0, len(fields), _FIELD)]


def _map_in_content(unpacked: Unpacked) -> list[int]:
    """Lines: the number of parts, and then each one's offset and length."""
    blocks = _map_blocks(unpacked)
    count, _, first = next(blocks).partition(b"\n")
    wanted = 2 * number(count.decode(errors="replace"))
    read, lines = [first], first.count(b"\n")
    while lines < wanted:
        read.append(next(blocks))
        lines += read[-1].count(b"\n")
    return [number(line) for line in b"".join(read).decode(errors="replace").split("\n")[:wanted]]


def _map_blocks(unpacked: Unpacked) -> Iterator[bytes]:
    for _ in range(MAX_HEADER_BYTES // BLOCK):
        yield unpacked.exactly(BLOCK)
    raise past_limit("The map of a sparse file in the archive has too many bytes", MAX_HEADER_BYTES)


def _field(raw: bytes) -> int:
    if raw[0] == 0x80:  # too large for octal
        return int.from_bytes(raw[1:])
    if not (digits := _OCTAL.fullmatch(raw)):
        raise _bad_map()
    return int(digits[1] or b"0", 8)


def _bad_map() -> Exception:
    return corrupt("the map of a sparse file does not fit its content")
