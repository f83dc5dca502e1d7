"""Reading and writing tar archives as streams, with `tarfile`. ustar, GNU and pax are read, and pax is written.

On its own, `tarfile` takes a cut or damaged archive for one that has ended, keeps every member in memory, and reads
extended headers of any size. The checks here prevent that.
"""

import io
import re
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from agentkeep.snapshots.entries import Entry, clamp_time
from agentkeep.workspace.data.limits import MAX_HEADER_BYTES, corrupt, past_limit, refusal
from agentkeep.workspace.data.unpacked import BLOCK, PIECE_BYTES, TarStream, is_ustar, not_a_tar, piece_sizes

MemberKind = Literal["file", "link", "folder", "hard link", "special"]

END = bytes(2 * BLOCK)

_KINDS: dict[bytes, MemberKind] = {
    **dict.fromkeys(tarfile.REGULAR_TYPES, "file"),
    tarfile.SYMTYPE: "link",
    tarfile.LNKTYPE: "hard link",
    tarfile.DIRTYPE: "folder",
    b"D": "folder",  # in GNU's incremental archives
}
_WRITTEN_TYPES = {"file": tarfile.REGTYPE, "link": tarfile.SYMTYPE, "folder": tarfile.DIRTYPE}
_WITHOUT_CONTENT = set(tarfile.SUPPORTED_TYPES) - set(tarfile.REGULAR_TYPES)
_PAX_TYPES = (tarfile.XHDTYPE, tarfile.SOLARIS_XHDTYPE, tarfile.XGLTYPE)
_CHECKSUM = re.compile(rb" *[0-7]+[ \0]*")
_PAX_RECORD = re.compile(rb"([0-9]{1,7}) [^=]+=")
_MANY_DIGITS = re.compile(rb"(?<![0-9])[0-9]{256}")
_SIZE = re.compile(r"[0-9]{1,20}")
_TIME = re.compile(r"(-?)([0-9]{1,20})(?:\.([0-9]{0,9})[0-9]*)?")
_LATEST_TIME = 8**11 - 1
_NAMES_CHECKSUM = "agentkeep names crc32 "


@dataclass(frozen=True)
class Member:
    """One file, link or folder in an archive. `content` can be read until the next member is asked for."""

    name: str
    kind: MemberKind
    mode: int
    mtime_ns: int
    size: int
    target: str
    content: Iterator[bytes]


def members(stream: TarStream) -> Iterator[Member]:
    """The members of an archive, which is read to its last byte. Damage raises, perhaps only after the last member."""
    file: Any = _HeaderFile(stream)
    try:
        archive: Any = tarfile.TarFile(fileobj=file, tarinfo=_CheckedInfo, encoding="utf-8")
        while info := archive.next():
            archive.members.clear()
            yield (member := _member(stream, info))
            for _ in member.content:
                pass
            map_fits = info.sparse is None or stream.position == file.content_end
            stream.skip_padding()
            if not map_fits or stream.position != archive.offset:
                raise _bad_sparse_map()
            file.start = stream.position
    except (tarfile.ReadError, ValueError):
        raise file.damaged() from None
    except RecursionError:  # `tarfile` recurses for each extended header
        raise file.too_large() from None
    if any(file.last):
        raise file.damaged()
    rest = stream.exactly(BLOCK)
    while rest:
        if rest.count(0) < len(rest):
            raise corrupt("more follows its end marker, as when two archives are joined")
        rest = stream.read(PIECE_BYTES)


def header(path: str, entry: Entry) -> bytes:
    """The header of one member. A long name goes into a pax record, which has no checksum, so one is added."""
    info = tarfile.TarInfo(path)
    info.type, info.mode, info.linkname = _WRITTEN_TYPES[entry.kind], entry.mode, entry.target
    info.size = entry.size if entry.kind == "file" else 0
    info.mtime = min(max(entry.mtime_ns // 10**9, 0), _LATEST_TIME)
    if len(plain := info.tobuf(tarfile.PAX_FORMAT, "utf-8")) == BLOCK:
        return plain
    info.pax_headers = {"comment": _names_checksum(path, entry.target)}
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8")


def padding(size: int) -> bytes:
    return bytes(-size % BLOCK)


class _HeaderFile:
    """The file from which `tarfile` reads headers. No read is short, and none passes the limit, counted from `start`.

    `last` is what was read last. `content_end` is where the current member's own header says that its content ends.
    """

    def __init__(self, stream: TarStream) -> None:
        self._stream = stream
        self.start = self.content_end = 0
        self.last = b""
        self.put_back = io.BytesIO()

    def tell(self) -> int:
        return self._stream.position

    def read(self, size: int) -> bytes:
        if again := self.put_back.read(size):
            return again
        if self.tell() + size - self.start > MAX_HEADER_BYTES + BLOCK:
            raise self.too_large()
        self.last = self._stream.exactly(size) if self.tell() else self._stream.read(size)
        if len(self.last) < size:
            raise self.damaged()
        return self.last

    def damaged(self) -> Exception:
        if self.tell() <= BLOCK and not is_ustar(self.last):
            return not_a_tar(self.last)
        return corrupt(f"the header before byte {self.tell():,} is malformed, or does not match its checksum")

    def too_large(self) -> Exception:
        return past_limit(f"The header at byte {self.start:,} of the archive has too many bytes", MAX_HEADER_BYTES)


class _CheckedInfo(tarfile.TarInfo):
    """A header that is checked before `tarfile` reads on. `_proc_member` is its hook for subclasses."""

    def _proc_member(self, archive: Any) -> Any:
        file, block = archive.fileobj, archive.fileobj.last
        if self.size < 0 or not _CHECKSUM.fullmatch(block[148:156]):
            raise file.damaged()
        if self.type == b"M":
            raise refusal("The archive is one volume of several. Make it again in one piece.", "not_a_tar")
        if block[257:265] == tarfile.GNU_MAGIC:  # GNU keeps times where ustar keeps the start of a long name
            self.name = block[:100].partition(b"\0")[0].decode(errors="surrogateescape")
        archive.pax_headers = {}  # global headers would pile up
        read_on, stored = super()._proc_member, self.size  # type: ignore[misc]
        if self.type in (*_PAX_TYPES, tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK):
            extension = file.read(stored + len(padding(stored)))
            is_sound = _is_pax(extension[:stored]) if self.type in _PAX_TYPES else 0 not in extension.rstrip(b"\0")
            if any(extension[stored:]) or not is_sound:
                raise file.damaged()
            file.put_back = io.BytesIO(extension)
            return read_on(archive)
        file.start = file.tell()  # a sparse map has a limit of its own
        file.content_end = read_on(archive).offset_data + stored
        return self


def _is_pax(records: bytes) -> bool:
    """Whether pax records are well formed. Before Python 3.11.10, `tarfile` can take hours over those that are not."""
    at = 0
    while record := _PAX_RECORD.match(records, at):
        at += int(record[1])
        if at <= record.end() or records[at - 1 : at] != b"\n":
            return False
    return at == len(records) and not _MANY_DIGITS.search(records)


def _member(stream: TarStream, info: tarfile.TarInfo) -> Member:
    """A parsed header as a `Member`, whose content comes next in `stream`."""
    pax = info.pax_headers
    name = pax.get("GNU.sparse.name") or pax.get("path") or info.name
    if pax.get("comment", "").startswith(_NAMES_CHECKSUM) and pax["comment"] != _names_checksum(name, info.linkname):
        raise corrupt(f"the name {name[:200]!r}, or its target, does not match its checksum")
    time = _TIME.fullmatch(pax.get("mtime", str(info.mtime)))  # `tarfile` rounds a time, and takes a bad number for 0
    if not time or not _SIZE.fullmatch(pax.get("size", str(info.size))):
        raise corrupt(f"the time or the size of {name[:200]!r} is not a number")
    mtime_ns = clamp_time(int(time[1] + time[2] + (time[3] or "").ljust(9, "0")))
    size = 0 if info.type in _WITHOUT_CONTENT else info.size
    stream.expect(size)
    kind = _KINDS.get(info.type, "special")
    kind = "folder" if kind == "file" and name.endswith("/") and not size else kind
    content = stream.pieces(size) if info.sparse is None else _with_holes(stream, info.sparse, size)
    return Member(name, kind, info.mode, mtime_ns, size, info.linkname, content)


def _with_holes(stream: TarStream, parts: Any, size: int) -> Iterator[bytes]:
    """The content of a sparse file, from the offset and length of each stored part. `tarfile` checks neither."""
    at = 0
    for offset, length in [*(part for part in parts if part[1]), (size, 0)]:
        if not at <= offset <= offset + length <= size:
            raise _bad_sparse_map()
        stream.count(offset - at)
        yield from map(bytes, piece_sizes(offset - at))
        yield from stream.pieces(length)
        at = offset + length


def _names_checksum(name: str, target: str) -> str:
    names = "\0".join([name.removeprefix("./").removesuffix("/"), target])
    return f"{_NAMES_CHECKSUM}{zlib.crc32(names.encode(errors='surrogateescape')):08x}"


def _bad_sparse_map() -> Exception:
    return corrupt("the map of a sparse file does not fit its content")
