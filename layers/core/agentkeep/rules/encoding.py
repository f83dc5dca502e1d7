"""Text as editors and shells save it."""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # starts with the mark of UTF-16, so it comes first
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def wide_encoding(content: bytes) -> str | None:
    """The codec of UTF-16 or UTF-32 text, which Windows PowerShell's `>` writes; None for anything else."""
    for mark, codec in _MARKS:
        if content.startswith(mark):
            return codec
    if re.match(rb"(?:[\t-~]\0){4}", content):
        return "utf-16-le"
    if re.match(rb"(?:\0[\t-~]){4}", content):
        return "utf-16-be"
    return None


def as_utf8(content: bytes) -> bytes:
    """`content` without a byte order mark, and in UTF-8 if it was wide text. Other bytes are left as they are."""
    codec = wide_encoding(content)
    return content.decode(codec, "replace").encode() if codec else content.removeprefix(codecs.BOM_UTF8)
