"""Estimating tokens without a tokenizer: four ASCII characters are one, and so is every other character."""

import json
from bisect import bisect_right
from typing import Any

_ASCII_PER_TOKEN = 4
_CUT_MARK = "..."
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def of_text(text: str) -> int:
    plain = len(text) if text.isascii() else len(text.encode("ascii", "ignore"))
    return -(-plain // _ASCII_PER_TOKEN) + len(text) - plain


def of_message(value: dict[str, Any]) -> int:
    """A message's tokens, counted on compact JSON, so that the sender's indentation and escapes change nothing."""
    return of_text(_COMPACT.encode(value))


def clip(text: str, limit: int) -> str:
    """As much of the start of `text` as fits `limit` tokens, marked if it was cut."""
    if of_text(text) <= limit:
        return text
    lengths = range(min(len(text), max(limit, 0) * _ASCII_PER_TOKEN))
    fitting = bisect_right(lengths, limit, key=lambda length: of_text(text[:length] + _CUT_MARK))
    return text[: fitting - 1] + _CUT_MARK if fitting else ""
