"""Turns the bytes of a user's file into text."""

import codecs
from json import detect_encoding


def decode(content: bytes, errors: str = "replace") -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    return content.decode(detect_encoding(content), errors)


def as_utf8(content: bytes) -> bytes:
    """A file in UTF-8, for rules that compare bytes, as git's do. Only UTF-16 and UTF-32 are converted."""
    is_narrow = detect_encoding(content).startswith("utf-8")
    return content.removeprefix(codecs.BOM_UTF8) if is_narrow else decode(content).encode()
