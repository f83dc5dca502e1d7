"""Tar as a stream of members: ustar, GNU and pax are read, and pax is written.

`tarfile` parses and builds single headers here, and no more. Its reader takes a cut or damaged archive for one that
has ended, and reads extended headers of any size into memory.
"""

import re
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Literal

from agentkeep.snapshots.entries import Entry, clamp_time
from agentkeep.workspace.data import sparse
from agentkeep.workspace.data.limits import MAX_HEADER_BYTES, corrupt, past_limit, refusal
from agentkeep.workspace.data.unpacked import BLOCK, PIECE_BYTES, Unpacked, is_ustar, not_a_tar

Kind = Literal["file", "link", "folder", "hard link", "special"]

END = bytes(2 * BLOCK)

_KINDS: dict[bytes, Kind] = {
    **dict.fromkeys(tarfile.REGULAR_TYPES, "file"),
    tarfile.SYMTYPE: "link",
    tarfile.LNKTYPE: "hard link",
    tarfile.DIRTYPE: "folder",
    b"D": "folder",  # in GNU's incremental archives
}
_WRITTEN_TYPES = {"file": tarfile.REGTYPE, "link": tarfile.SYMTYPE, "folder": tarfile.DIRTYPE}
_WITHOUT_CONTENT = set(tarfile.SUPPORTED_TYPES) - set(tarfile.REGULAR_TYPES)
_LONG_NAMES = {tarfile.GNUTYPE_LONGNAME: "path", tarfile.GNUTYPE_LONGLINK: "linkpath"}
_PAX_TYPES = (tarfile.XHDTYPE, tarfile.SOLARIS_XHDTYPE, tarfile.XGLTYPE)
_CONTINUED = b"M"
_CHECKSUM = re.compile(rb" *[0-7]+[ \0]*")
_PAX_RECORD = re.compile(rb"([0-9]{1,7}) ([^=]+)=")
_TIME = re.compile(r"(-?)([0-9]{1,20})(?:\.([0-9]{0,9})[0-9]*)?")
_LATEST_TIME = 8**11 - 1
_SEAL = "agentkeep names crc32 "


@dataclass(frozen=True)
class Member:
    """`content` can be read until the next member is asked for."""

    name: str
    kind: Kind
    mode: int
    mtime_ns: int
    size: int
    target: str
    content: Iterator[bytes]


class Reader:
    """Reads an archive to its last byte. Whatever does not add up raises, perhaps only after the last member."""

    def __init__(self, source: IO[bytes], limit: int) -> None:
        self.unpacked = Unpacked(source, limit)

    def __iter__(self) -> Iterator[Member]:
        while member := self._next():
            yield member
            for _ in member.content:
                pass
            self.unpacked.skip_padding()
        self._read_end()

    def _next(self) -> Member | None:
        start = self.unpacked.position
        records: list[tuple[str, str]] = []
        while any(block := self._block()):
            info = self._parse(block)
            if info.type not in (*_LONG_NAMES, *_PAX_TYPES):
                return self._member(block, info, records)
            if self.unpacked.position - start + info.size > MAX_HEADER_BYTES:
                raise past_limit(f"The header at byte {start:,} of the archive has too many bytes", MAX_HEADER_BYTES)
            payload = self.unpacked.exactly(info.size)
            self.unpacked.skip_padding()
            if info.type in _LONG_NAMES:
                records.append((_LONG_NAMES[info.type], _text(payload.removesuffix(b"\0"))))
            elif info.type != tarfile.XGLTYPE:
                records += _pax_records(payload)
        if records:
            raise corrupt(f"the header at byte {start:,} has no member")
        return None

    def _block(self) -> bytes:
        if self.unpacked.position:
            return self.unpacked.exactly(BLOCK)
        block = self.unpacked.read(BLOCK)
        if len(block) < BLOCK:
            raise corrupt("it stops within its first header") if is_ustar(block) else not_a_tar(block)
        return block

    def _parse(self, block: bytes) -> tarfile.TarInfo:
        at = self.unpacked.position - BLOCK
        try:
            info = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
        except tarfile.HeaderError:
            if not at and not is_ustar(block):
                raise not_a_tar(block) from None
            raise corrupt(f"the header at byte {at:,} does not match its checksum") from None
        if info.size < 0 or not _CHECKSUM.fullmatch(block[148:156]):
            raise corrupt(f"the header at byte {at:,} is malformed")
        if info.type == _CONTINUED:
            raise refusal("The archive is one volume of several. Make it again in one piece.", "not_a_tar")
        return info

    def _member(self, block: bytes, info: tarfile.TarInfo, records: list[tuple[str, str]]) -> Member:
        pax = dict(records)
        name = pax.get("GNU.sparse.name") or pax.get("path") or _short_name(block, info)
        target = pax.get("linkpath") or info.linkname
        if pax.get("comment", "").startswith(_SEAL) and pax["comment"] != _seal(name, target):
            raise corrupt(f"the name {name[:200]!r}, or its target, does not match its checksum")
        size = sparse.number(pax["size"]) if "size" in pax else info.size
        size = 0 if info.type in _WITHOUT_CONTENT else size
        self.unpacked.expect(size)
        size, content = sparse.expanded(self.unpacked, block, records, size) or (size, self.unpacked.pieces(size))
        kind = _KINDS.get(info.type, "special")
        kind = "folder" if kind == "file" and name.endswith("/") and not size else kind
        return Member(name, kind, info.mode, _nanoseconds(pax.get("mtime", str(info.mtime))), size, target, content)

    def _read_end(self) -> None:
        rest = self.unpacked.exactly(BLOCK)
        while rest:
            if rest.count(0) < len(rest):
                raise corrupt("more follows its end marker, as when two archives are joined")
            rest = self.unpacked.read(PIECE_BYTES)


def header(path: str, entry: Entry) -> bytes:
    """A name that does not fit the header goes into a pax record. That has no checksum, so one is added to it."""
    info = tarfile.TarInfo(path)
    info.type, info.mode, info.linkname = _WRITTEN_TYPES[entry.kind], entry.mode, entry.target
    info.size = entry.size if entry.kind == "file" else 0
    info.mtime = min(max(entry.mtime_ns // 10**9, 0), _LATEST_TIME)
    if len(plain := info.tobuf(tarfile.PAX_FORMAT, "utf-8")) == BLOCK:
        return plain
    info.pax_headers = {"comment": _seal(path, entry.target)}
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8")


def padding(size: int) -> bytes:
    return bytes(-size % BLOCK)


def _seal(name: str, target: str) -> str:
    names = "\0".join([name.removeprefix("./").removesuffix("/"), target])
    return f"{_SEAL}{zlib.crc32(names.encode(errors='surrogateescape')):08x}"


def _short_name(block: bytes, info: tarfile.TarInfo) -> str:
    """Where ustar keeps the start of a long name, GNU keeps times, which `tarfile` would take for a folder."""
    return _text(block[:100].partition(b"\0")[0]) if block[257:265] == tarfile.GNU_MAGIC else info.name


def _pax_records(payload: bytes) -> Iterator[tuple[str, str]]:
    at = 0
    while at < len(payload):
        record = _PAX_RECORD.match(payload, at)
        at += int(record[1]) if record else 0
        if record is None or at <= record.end() or payload[at - 1 : at] != b"\n":
            raise corrupt("an extended header is malformed")
        yield _text(record[2]), _text(payload[record.end() : at - 1])


def _nanoseconds(seconds: str) -> int:
    if not (parts := _TIME.fullmatch(seconds)):
        raise corrupt(f"{seconds[:40]!r} stands where a time should")
    return clamp_time(int(parts[1] + parts[2] + (parts[3] or "").ljust(9, "0")))


def _text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")
