"""Reading what a git index stages, apart from the times and inodes that every `git status` may rewrite."""

import hashlib

_VERSIONS = (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")
_HEADER, _HASH = 12, 20
_MODE, _OBJECT, _FLAGS, _NAME = 24, 40, 60, 62
_HAS_MORE_FLAGS = 0x40


def staged(index: bytes) -> list[bytes] | None:
    """Each entry's mode, object, flags and path. None unless this is a whole SHA-1 index of version 2 or 3."""
    body = index[:-_HASH]
    if not body.startswith(_VERSIONS) or hashlib.sha1(body, usedforsecurity=False).digest() != index[-_HASH:]:
        return None
    entries, at = [], _HEADER
    for _ in range(int.from_bytes(body[_HEADER - 4 : _HEADER])):
        if at + _NAME >= len(body):
            return None
        name = at + _NAME + (2 if body[at + _FLAGS] & _HAS_MORE_FLAGS else 0)
        if (end := body.find(b"\0", name)) < 0:
            return None
        entries.append(body[at + _MODE : at + _MODE + 4] + body[at + _OBJECT : end])
        at += (end - at) // 8 * 8 + 8
    return None if b"link" in body[at:] else entries  # a split index has more entries in another file
