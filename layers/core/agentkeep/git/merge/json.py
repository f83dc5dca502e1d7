"""The merge of a `.json` file by key, written back in the saver's style."""

import codecs
import json
import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from agentkeep.rules.json_values import nesting

MAX_DEPTH = 100  # a file that nests deeper is not treated as JSON

_ABSENT = object()
_UNREADABLE = object()
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')


@dataclass(frozen=True)
class _Number:
    """Compared by value and written as it was spelled, so that no digit is lost to a float."""

    value: Decimal | str
    spelling: str = field(compare=False)


@dataclass(frozen=True)
class _Style:
    indent: str | None  # None: all on one line
    newline: str
    colon: str
    comma: str
    ascii_only: bool
    before: str
    after: str


def is_json(content: bytes) -> bool:
    """Whether this is JSON that names no key twice in one object."""
    return _parse(content) is not _UNREADABLE


def merge_by_key(base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, bool] | None:
    """The merged file, and whether a change of theirs lost to one of ours. None unless both sides are JSON objects.

    Objects merge at every depth. Anything else, an array included, is one value, and ours wins.
    """
    our_value, their_value = _parse(ours), _parse(theirs)
    if not isinstance(our_value, dict) or not isinstance(their_value, dict):
        return None
    merged, overridden = _merge(_parse(base), our_value, their_value)
    if merged == our_value:
        return ours, overridden
    style = _style_of(ours.decode() if our_value else theirs.decode())
    # Half a surrogate pair can be written in JSON only as the escape that it came from.
    return (style.before + _write(merged, style, 0) + style.after).encode(errors="backslashreplace"), overridden


def _merge(base: Any, ours: Any, theirs: Any) -> tuple[Any, bool]:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        before = base if isinstance(base, dict) else {}
        members = {
            key: _merge(before.get(key, _ABSENT), ours.get(key, _ABSENT), theirs.get(key, _ABSENT))
            for key in ours | theirs
        }
        merged = {key: value for key, (value, _) in members.items() if value is not _ABSENT}
        return merged, any(overridden for _, overridden in members.values())
    if theirs in (base, ours):
        return ours, False
    if ours == base:
        return theirs, False
    return ours, not (_extends(ours, theirs) and (base is _ABSENT or _extends(theirs, base)))


def _extends(longer: Any, shorter: Any) -> bool:
    return isinstance(longer, list) and isinstance(shorter, list) and longer[: len(shorter)] == shorter


def _parse(content: bytes) -> Any:
    try:
        value = json.loads(
            content.removeprefix(codecs.BOM_UTF8).decode(),
            object_pairs_hook=_without_repeats,
            parse_int=_number,
            parse_float=_number,
            parse_constant=lambda name: _Number(name, name),  # Python writes NaN, so agents do
        )
    except (ValueError, ArithmeticError, RecursionError):
        return _UNREADABLE
    return _UNREADABLE if nesting(value) > MAX_DEPTH else value


def _number(spelling: str) -> _Number:
    return _Number(Decimal(spelling), spelling)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a key appears twice")
    return members


def _style_of(text: str) -> _Style:
    start, end = text.index("{"), text.rindex("}") + 1
    layout = _STRING.sub('""', text[start:end])
    indent, colon, comma = (re.search(pattern, layout) for pattern in (r"\n([ \t]*)\S", r" ?: ?", r", ?"))
    return _Style(
        indent=indent[1] if indent else None,
        newline="\r\n" if "\r\n" in text else "\n",
        colon=colon[0] if colon else ": ",
        comma=comma[0] if comma else ("," if colon and colon[0] == ":" else ", "),
        ascii_only=text[start:end].isascii() and re.search(r"\\u(?!00[0-7])", text) is not None,
        before=text[:start],
        after=text[end:],
    )


def _write(value: Any, style: _Style, depth: int) -> str:
    if isinstance(value, _Number):
        return value.spelling
    if not value or not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=style.ascii_only)
    if isinstance(value, dict):
        opening, closing = "{}"
        items = [
            _write(key, style, depth) + style.colon + _write(item, style, depth + 1) for key, item in value.items()
        ]
    else:
        opening, closing = "[]"
        items = [_write(item, style, depth + 1) for item in value]
    if style.indent is None:
        return opening + style.comma.join(items) + closing
    outer = style.newline + style.indent * depth
    inner = outer + style.indent
    return opening + inner + f",{inner}".join(items) + outer + closing
