"""Counts and lists, as every message spells them."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate


def plural(count: float, noun: str) -> str:
    """`1 file`, `1,200 files`, `0.5 seconds`."""
    return f"{count:,.15g} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int, spell: Callable[[str], str] = str) -> str:
    """`a, b and 3 more`."""
    named = ", ".join(map(spell, names[:most]))
    return f"{named} and {len(names) - most:,} more" if len(names) > most else named


def first_that_fit(texts: Sequence[str], most: int, size: int) -> Sequence[str]:
    """The first of `texts`: `most` of them, or fewer if they would take more than `size` bytes as JSON."""
    return texts[: bisect_right(list(accumulate(len(ascii(text)) for text in texts[:most])), size)]
