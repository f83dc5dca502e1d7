"""Telling a new entry from a rewording, where a save both removed and added lines at one place.

A log's entries look alike, so likeness would take a new one for an edit of the one that was trimmed beside it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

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
        found, level, section_went = set(), 0, any(map(syntax.heading_level, old))
        for index, line in enumerate(new):
            marker, own_level = syntax.marker(line), syntax.heading_level(line)
            if level and not 0 < own_level <= level:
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
        return marker.is_date and marker.series not in replaced


def _form(marker: syntax.Marker) -> tuple[object, ...]:
    return marker.series, len(marker.numbers), marker.rest[:2]
