"""The merge of a `.json` file by key, written back in the saver's style."""

import codecs
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from typing import Any

from agentkeep.git.merge.rows import merge_rows
from agentkeep.rules.json_values import nesting

MAX_DEPTH = 100  # a file that nests deeper is not treated as JSON
MAX_ITEMS = 50_000  # in a longer array, only appends merge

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


def merge_by_key(base: bytes, ours: bytes, theirs: bytes, *, arrays: bool, undoing: bool) -> tuple[bytes, bool] | None:
    """The merged file, and whether a change of theirs lost to one of ours. None if the sides have nothing to merge by.

    Objects merge at every depth, and so do `arrays` if that is set. Anything else is one value, and ours wins.
    """
    our_value, their_value = _parse(ours), _parse(theirs)
    if type(our_value) is not type(their_value) or not isinstance(our_value, dict | list if arrays else dict):
        return None
    merged, overridden = _ValueMerger(arrays, undoing).value(_parse(base), our_value, their_value)
    if merged == our_value:
        return ours, overridden
    return _written(merged, _style_of(ours.decode() if our_value else theirs.decode())), overridden


def emptied(content: bytes) -> bytes | None:
    """The JSON with its objects and arrays, and nothing else in them. None if it is neither."""

    def empty(value: Any) -> Any:
        if isinstance(value, list):
            return []
        return {key: empty(member) for key, member in value.items() if isinstance(member, dict | list)}

    if not isinstance(value := _parse(content), dict | list):
        return None
    return _written(empty(value), _style_of(content.decode()))


@dataclass(frozen=True)
class _ValueMerger:
    arrays: bool
    undoing: bool

    def value(self, base: Any, ours: Any, theirs: Any) -> tuple[Any, bool]:
        if isinstance(ours, dict) and isinstance(theirs, dict):
            before = base if isinstance(base, dict) else {}
            members = {
                key: self.value(before.get(key, _ABSENT), ours.get(key, _ABSENT), theirs.get(key, _ABSENT))
                for key in ours | theirs
            }
            merged = {key: value for key, (value, _) in members.items() if value is not _ABSENT}
            return merged, any(overridden for _, overridden in members.values())
        if theirs in (base, ours):
            return ours, False
        if ours == base:
            return theirs, False
        if self.arrays and (array := self._items(base, ours, theirs)):
            return array
        return ours, not (_extends(ours, theirs) and (base is _ABSENT or _extends(theirs, base)))

    def _items(self, base: Any, ours: Any, theirs: Any) -> tuple[list[Any], bool] | None:
        """Two arrays merge as a table's rows do, except that an item which both added stays once.

        None makes them one value. So does a conflict among items that are not objects, as in a pair of numbers.
        """
        if not (isinstance(ours, list) and isinstance(theirs, list)):
            return None
        if isinstance(base, list) and len(base) > MAX_ITEMS and not (_extends(ours, base) and _extends(theirs, base)):
            return None
        versions = [list(map(_spelt, each)) for each in (base if isinstance(base, list) else [], ours, theirs)]
        before, *sides = ({row.partition(b"\t")[0] for row in rows} for rows in versions)
        if before and all(side and before.isdisjoint(side) for side in sides):
            return None  # each put another list in its place
        merged, overridden = merge_rows(*versions, undoing=self.undoing, keyed=True)
        items = dict(zip(versions[2] + versions[1], theirs + ours, strict=True))
        room, kept = Counter(versions[1]) | Counter(versions[2]), []
        for item in merged:
            if room[item]:
                room[item] -= 1
                kept.append(items[item])
        return None if overridden and not all(isinstance(item, dict) for item in kept) else (kept, overridden)


def _spelt(item: Any) -> bytes:
    """An item as a row. Its first field stands for an object's first member, which is usually its id."""
    spell = partial(json.dumps, sort_keys=True, default=lambda number: {"": number.spelling})
    key = next(iter(item.items()), None) if isinstance(item, dict) else item
    return f"{spell(key).encode().hex()}\t{spell(item)}".encode()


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
    start, end = len(text) - len(text.lstrip("\ufeff \t\r\n")), len(text.rstrip())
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


def _written(value: Any, style: _Style) -> bytes:
    """Half a surrogate pair can be written in JSON only as the escape that it came from."""
    return (style.before + _write(value, style, 0) + style.after).encode(errors="backslashreplace")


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
