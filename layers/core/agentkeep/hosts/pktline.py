"""Git's pkt-line framing: each packet starts with its length in four hex digits, and `0000` ends a message."""

import re
from collections.abc import Iterator
from typing import IO

from dulwich.protocol import pkt_line

FLUSH = b"0000"
DELIMITER = b"0001"
DATA, PROGRESS, FATAL = b"\1", b"\2", b"\3"

_LENGTH = re.compile(rb"[0-9a-fA-F]{4}")


class NotGit(Exception):
    """The bytes are not whole git packets."""


class NeverGit(NotGit):
    """The bytes do not even start as a packet does, so this is no answer that was cut."""


def packets(*lines: str) -> bytes:
    """These lines as pkt-lines, each with its newline."""
    return b"".join(pkt_line(f"{line}\n".encode()) for line in lines)


def read_packets(stream: IO[bytes]) -> Iterator[bytes]:
    """The payloads of a stream's pkt-lines. One that does not end in a flush was cut, and raises `NotGit`."""
    last = b""
    while header := stream.read(4):
        if not _LENGTH.fullmatch(header):
            raise NotGit if last or len(header) < 4 else NeverGit
        last, length = header, int(header, 16) - 4
        if length > 0:
            payload = stream.read(length)
            if len(payload) < length:
                raise NotGit
            yield payload
    if last != FLUSH:
        raise NotGit
