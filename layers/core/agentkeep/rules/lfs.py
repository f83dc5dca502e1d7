"""Git LFS pointers: the few lines that a repository holds in place of a large file."""

import re
from typing import NamedTuple

POINTER_BYTES = 1024
"""Every pointer is shorter."""

_POINTER = re.compile(
    rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n(?:ext-.*\n)*"
    rb"oid sha256:([0-9a-f]{64})\r?\nsize ([0-9]+)\s*"
)


class Pointer(NamedTuple):
    """The file that a pointer stands for."""

    sha256: str
    size: int


def read_pointer(content: bytes) -> Pointer | None:
    match = _POINTER.fullmatch(content) if len(content) < POINTER_BYTES else None
    return Pointer(match[1].decode(), int(match[2])) if match else None
