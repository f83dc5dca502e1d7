from datetime import UTC, datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkeep.errors import Invalid
from agentkeep.schedules.cron import MAX_CATCH_UP, Cron, Missed


def at(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    ("expression", "start", "expected"),
    [
        ("30 9 * * *", "2027-03-27T00:00", ["03-27 09:30+0100", "03-28 09:30+0200"]),
        ("30 2 * * *", "2027-03-27T12:00", ["03-28 03:00+0200", "03-29 02:30+0200"]),
        ("0,30 2,3 * * *", "2027-03-27T12:00", ["03-28 03:00+0200", "03-28 03:30+0200", "03-29 02:00+0200"]),
        ("30 2 * * *", "2027-10-30T12:00", ["10-31 02:30+0200", "11-01 02:30+0100"]),
        ("30 2 * * *", "2027-10-31T01:10", ["11-01 02:30+0100"]),
        ("30 * * * *", "2027-10-31T00:00", ["10-31 02:30+0200", "10-31 02:30+0100", "10-31 03:30+0100"]),
    ],
    ids=["keeps its hour", "in the gap", "several in the gap", "in the fold", "begun in the fold", "hourly"],
)
def test_due_times_across_daylight_saving_changes(expression, start, expected):
    times = islice(Cron(expression, "Europe/Berlin").after(at(start)), len(expected))
    assert [f"{datetime.fromtimestamp(each, ZoneInfo('Europe/Berlin')):%m-%d %H:%M%z}" for each in times] == expected


CHANGES = [
    ("Europe/Berlin", "2027-03-28"),
    ("America/New_York", "2027-11-07"),
    ("America/Havana", "2027-03-14"),
    ("America/Havana", "2027-11-07"),
    ("America/Santiago", "2027-04-04"),
    ("Australia/Lord_Howe", "2027-04-04"),
    ("Australia/Lord_Howe", "2027-10-03"),
]


@given(
    st.sampled_from(CHANGES),
    st.sampled_from(["0", "30", "15,45", "*/20"]),
    st.sampled_from(["0", "1", "2", "0-3", "23", "*", "*/2"]),
    st.sampled_from(["*", "SUN"]),
    st.lists(st.integers(0, 40_000), max_size=20),
)
def test_the_due_times_do_not_depend_on_when_the_ticks_come(change, minute, hour, weekday, pauses):
    cron, now = Cron(f"{minute} {hour} * * {weekday}", change[0]), at(change[1]) - 86_400
    first = following = next(cron.after(now))
    seen = []
    for pause in pauses:
        backlog = cron.backlog(following, now := now + pause)
        seen, following = seen + backlog.due, backlog.following
    assert [*seen, following] == list(islice(cron.after(first - 1), len(seen) + 1))
    assert following > now


def test_catching_up_is_bounded_and_the_rest_is_counted():
    backlog = Cron("* * * * *", "UTC").backlog(60, 1000 * 60)
    assert (len(backlog.due), backlog.due[-1], backlog.following) == (MAX_CATCH_UP, 60_000, 60_060)
    assert backlog.missed == Missed(1000 - MAX_CATCH_UP, 60, backlog.due[0] - 60)


def test_shorthands_spacing_and_case_are_forgiven():
    assert Cron.parse(" @Daily ", "europe/berlin", 0) == Cron("0 0 * * *", "Europe/Berlin")
    assert Cron.parse("0  9\t* * mon-fri\n", "utc", 0) == Cron("0 9 * * mon-fri", "UTC")


@pytest.mark.parametrize(
    ("expression", "zone", "said"),
    [
        ("", "UTC", "has 0"),
        ("0 9 * * ? *", "UTC", "has 6"),
        ("61 * * * *", "UTC", "bad minute"),
        ("*/0 * * * *", "UTC", "bad minute"),
        ("0 0 30 2 *", "UTC", "bad day-of-month"),
        ("0 0 */31 * MON#5", "UTC", "no such day"),
        ("* * * * \u00b2L", "UTC", "bad day-of-week"),
        ("* * * * 5#2/2", "UTC", "not a cron schedule"),
        ("* * * * 1,5#2,5L/2", "UTC", "not a cron schedule"),
        ("@daily", "New York", "Did you mean America/New_York?"),
        ("@daily", "../../etc/passwd", "IANA"),
        ("@daily", "localtime", "IANA"),
    ],
)
def test_a_bad_schedule_is_refused_with_the_cause(expression, zone, said):
    with pytest.raises(Invalid) as caught:
        Cron.parse(expression, zone, at("2027-01-01"))
    assert said in caught.value.detail


TERMS = st.lists(st.sampled_from([*"*/,-#L0157", "LW", "31", "SUN", "DEC"]), min_size=1, max_size=4).map("".join)


@given(st.integers(0, 4), TERMS)
def test_any_expression_is_refused_or_can_be_described(field, term):
    try:
        cron = Cron.parse(" ".join(term if each == field else "*" for each in range(5)), "UTC", 0)
    except Invalid:
        return
    assert cron.describe()
