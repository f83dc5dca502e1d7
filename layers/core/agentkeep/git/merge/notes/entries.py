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
        for stamp in filter(None, map(syntax.stamp, base)):
            self._series[stamp.series].append(stamp.numbers)
            self._rests[stamp.rest] += 1
        self._newest = {series: max(numbers) for series, numbers in self._series.items()}

    def new_entries(self, old: Sequence[bytes], new: Sequence[bytes]) -> set[int]:
        """The indexes in `new` of entries that carry a log on.

        Where a section went, one that is a heading brings its own along, so that the lines of the two do not pair.
        """
        replaced = [stamp for stamp in map(syntax.stamp, old) if stamp]
        series, entries = {stamp.series for stamp in replaced}, {stamp[:2] for stamp in replaced}
        corrected = {stamp.rest for stamp in replaced if self._rests[stamp.rest] == 1}  # only their number changed
        found, level, section_went = set(), 0, any(map(syntax.heading_level, old))
        for index, line in enumerate(new):
            stamp, own_level = syntax.stamp(line), syntax.heading_level(line)
            if level and not 0 < own_level <= level:
                found.add(index)
            elif stamp and stamp[:2] not in entries and stamp.rest not in corrected and self._is_next(stamp, series):
                found.add(index)
                level = own_level if section_went else 0
            else:
                level = 0
        return found

    def _is_next(self, stamp: syntax.Stamp, replaced: set[tuple[bytes, bool]]) -> bool:
        if len(self._series.get(stamp.series, ())) > 1:
            return stamp.numbers >= self._newest[stamp.series]
        return stamp.is_date and stamp.series not in replaced
