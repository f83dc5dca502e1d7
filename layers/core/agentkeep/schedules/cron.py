"""When a schedule is due. The rules are those of Debian's cron, around daylight-saving changes too."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches
from functools import cache
from itertools import chain
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from agentkeep.errors import Invalid

MAX_CATCH_UP = 100
"""After an outage, this many of the latest due times still run."""

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


@dataclass(frozen=True)
class Missed:
    count: int
    first: int
    last: int


@dataclass(frozen=True)
class Backlog:
    """The times that are `due`, oldest first; those `missed` before them, as too many to run; and the next one."""

    due: list[int]
    missed: Missed | None
    following: int | None


@dataclass(frozen=True)
class Cron:
    """A cron expression in a time zone. Times are whole seconds since the epoch."""

    expression: str
    timezone: str

    @classmethod
    def parse(cls, text: str, timezone: str, now: float) -> "Cron":
        fields = _SHORTHANDS.get(text.strip().lower(), text).split()
        if len(fields) != 5:  # a sixth is seconds to some and the year to others
            raise _bad_cron(text, f"it needs 5 fields, and has {len(fields)}")
        cron = cls(" ".join(fields), _zone_named(timezone))
        try:
            first = next(cron.after(now), None)
        except CronSimError as error:
            raise _bad_cron(text, str(error).lower()) from None
        if first is None:
            raise _bad_cron(text, "no such day will come")
        return cron

    def after(self, moment: float) -> Iterator[int]:
        for each in CronSim(self.expression, datetime.fromtimestamp(moment, ZoneInfo(self.timezone))):
            # Begun within a repeated hour, the library offers that hour's first pass, which is over.
            if (at := int(each.timestamp())) > moment:
                yield (moment := at)

    def backlog(self, first: int, now: float) -> Backlog:
        """What has fallen due by `now`, beginning with the due time `first`."""
        due: deque[int] = deque()
        missed = None
        for at in chain([first], self.after(first)):
            if at > now:
                return Backlog(list(due), missed, at)
            due.append(at)
            if len(due) > MAX_CATCH_UP:
                missed = Missed(missed.count + 1 if missed else 1, first, due.popleft())
        return Backlog(list(due), missed, None)

    def describe(self) -> str:
        return CronSim(self.expression, datetime.fromtimestamp(0, ZoneInfo("UTC"))).explain()


def _zone_named(name: str) -> str:
    if zone := _zones().get(name.strip().lower()):
        return zone
    cities = {known.rpartition("/")[2]: zone for known, zone in sorted(_zones().items())}
    close = get_close_matches(name.lower().replace(" ", "_").rpartition("/")[2], cities, 1, 0.8)
    hint = f"Did you mean {cities[close[0]]}?" if close else "Use an IANA name, such as Europe/Berlin or UTC."
    raise Invalid(f"{name!r} is not a time zone. {hint}", code="bad_timezone")


@cache
def _zones() -> dict[str, str]:
    """Time zones by lower-case name, without `localtime`, which would mean the service's machine."""
    return {name.lower(): name for name in available_timezones() if name != "localtime"}


def _bad_cron(text: str, fault: str) -> Invalid:
    return Invalid(
        f"{text!r} is not a cron schedule: {fault}. Give minute, hour, day of month, month and day of week, such as "
        "'30 9 * * MON-FRI', or one of @hourly, @daily, @weekly, @monthly and @yearly.",
        code="bad_cron",
    )
