"""Telling a new entry from a rewording, where a save both removed and added lines at one place.

A log's entries look alike, so likeness would take a new one for an edit of the one that was trimmed beside it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from agentkeep.git.merge.notes import syntax


class Logs:
    """The dated or numbered entries that a note already has."""

    def __init__(self, base: Sequence[bytes]) -> None:
        self._series: dict[tuple[bytes, bool], list[tuple[int, ...]]] = defaultdict(list)
        self._rests: Counter[bytes] = Counter()
        self._forms = set()
        for marker in filter(None, map(syntax.marker, base)):
            self._forms.add(_form(marker))
            self._series[marker.series].append(marker.numbers)
            self._rests[marker.rest] += 1
        self._newest = {series: max(numbers) for series, numbers in self._series.items()}

    def new_entries(self, old: Sequence[bytes], new: Sequence[bytes]) -> set[int]:
        """The indexes in `new` of entries that carry a log on.

        Where a section went, one that is a heading brings its own along, so that the lines of the two do not pair.
        """
        replaced = [marker for marker in map(syntax.marker, old) if marker]
        series, entries = {marker.series for marker in replaced}, {marker[:2] for marker in replaced}
        corrected = {marker.rest for marker in replaced if self._rests[marker.rest] == 1}  # only their number changed
        if len(old) == len(new) == 1 and not syntax.is_dated(new[0]):
            return set()  # a number that was changed
        found, level, section_went = set(), 0, any(map(syntax.heading_level, old))
        for index, line in enumerate(new):
            marker, own_level = syntax.marker(line), syntax.heading_level(line)
            if level and not 0 < own_level <= level and not (new[index - 1].isspace() and syntax.is_folding(line)):
                found.add(index)
            elif (
                marker and marker[:2] not in entries and marker.rest not in corrected and self._is_next(marker, series)
            ):
                found.add(index)
                level = own_level if section_went else 0
            else:
                level = 0
        return found

    def _is_next(self, marker: syntax.Marker, replaced: set[tuple[bytes, bool]]) -> bool:
        if len(self._series.get(marker.series, ())) > 1:
            late = marker.is_date and _form(marker) in self._forms  # a slow run can save an older date
            return late or marker.numbers >= self._newest[marker.series]
        is_item = marker.series[0].strip() in (b"-", b"*") and bool(
            marker.rest.strip()
        )  # not a title's date, or a value
        return marker.is_date and (is_item or marker.series not in replaced)


def _form(marker: syntax.Marker) -> tuple[object, ...]:
    return marker.series, len(marker.numbers), marker.rest[:2]


def set_apart(old: Sequence[bytes], new: Sequence[bytes], beside: Sequence[bytes], levels: set[int]) -> Iterator[int]:
    """The indexes in `new` of lines whose form says that they take the place of none of the `old` ones.

    `beside` are the unchanged lines around them, and `levels` those of the note's headings.
    """
    replaced = set(map(syntax.kind, old))
    carried_on = set(map(syntax.kind, beside)) & ({"row", "item"} - replaced | {"row"})  # a table or list beside
    if len(old) > 1 and "heading" not in replaced and any(map(syntax.is_folding, new)):
        carried_on.add("item")  # the folding stands for all that went
    fills_in = all(map(syntax.is_placeholder, old))
    in_new_section = False
    for index, line in enumerate(new):
        if "heading" not in replaced and (level := syntax.heading_level(line)):
            in_new_section |= level in levels or syntax.is_dated(line)
        is_entry = syntax.kind(line) in carried_on and not syntax.is_folding(line)
        if fills_in or in_new_section or is_entry or syntax.stands_alone(line):
            yield index
