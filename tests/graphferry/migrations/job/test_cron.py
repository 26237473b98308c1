from datetime import datetime

import pytest

from graphferry.migrations.job import cron

FRIDAY = datetime.fromisoformat("2027-01-01T10:07:30Z")


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        ("* * * * *", "01-01T10:08", "01-01T10:09"),
        ("0/15 * * * *", "01-01T10:15", "01-01T10:30"),
        ("5/30 * * * *", "01-01T10:35", "01-01T11:05"),
        (" 00  16\t* * * ", "01-01T16:00", "01-02T16:00"),
        ("0 0 * * 0", "01-03T00:00", "01-10T00:00"),
        ("0 0 * * 7", "01-03T00:00", "01-10T00:00"),
        ("0 0 * * 1-5", "01-04T00:00", "01-05T00:00"),
        ("0 0 ? feb mon#1", "02-01T00:00", "02-07T00:00"),
        ("0 0 31 * ?", "01-31T00:00", "03-31T00:00"),
        ("0 0 */2 * 1", "01-11T00:00", "01-25T00:00"),
    ],
)
def test_ticks_fall_where_cron_puts_them(text, first, second):
    tick = cron.next_after(text, FRIDAY)
    ticks = [tick, cron.next_after(text, tick)]
    assert [f"{tick:%m-%dT%H:%M}" for tick in ticks] == [first, second]


def test_hours_are_in_utc():
    tick = cron.next_after("0 21 * * *", datetime.fromisoformat("2027-01-01T22:00:00+05:45"))
    assert tick.isoformat() == "2027-01-01T21:00:00+00:00"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("0 0 21 * * *", "five fields, and found 6"),
        ("@daily", "five fields"),
        ("60 * * * *", "bad minute"),
        ("*/0 * * * *", "bad minute"),
        ("0 0 * * 8", "bad day-of-week"),
        ("0 0 30 2 *", "bad day-of-month"),
        ("0 0 */31 * 1#2", "no such day"),
        ("0 0 1-7 * MON", "either fits, and DataPull when both"),
    ],
)
def test_a_bad_or_ambiguous_expression_is_refused(text, reason):
    with pytest.raises(ValueError, match=reason):
        cron.check(text)
