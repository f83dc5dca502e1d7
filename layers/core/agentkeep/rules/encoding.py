"""Turns the bytes of a user's file into text."""

import codecs
import re
from json import detect_encoding

_BINARY_START = re.compile(r"[^\0]{0,15}[\0-\6]")


def decode(content: bytes, errors: str = "replace") -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    return content.decode(_encoding_of(content), errors)


def as_utf8(content: bytes) -> bytes:
    """A file in UTF-8, for rules that compare bytes, as git's do. Only UTF-16 and UTF-32 are converted."""
    is_narrow = _encoding_of(content).startswith("utf-8")
    return content.removeprefix(codecs.BOM_UTF8) if is_narrow else decode(content).encode()


def _encoding_of(content: bytes) -> str:
    """Without a byte order mark the library goes by NULs at the start, which a font or a damaged file has too."""
    guess = detect_encoding(content)
    is_binary = guess.endswith(("-le", "-be")) and _BINARY_START.match(content[:64].decode(guess, "replace"))
    return "utf-8" if is_binary else guess
