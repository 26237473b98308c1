import random
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from graph_core.model.schema import Field
from graph_core.model.values import converter, key_converter, key_value


def convert(kind, value):
    return converter(Field("f", kind))(value)


def key(kind, value):
    return key_converter(Field("f", kind))(value)


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("2024-01-31T09:30:00Z", "2024-01-31T09:30:00+00:00"),
        ("2024-01-31T11:30:00.000001+02:00", "2024-01-31T09:30:00.000001+00:00"),
        ("2024-01-31 09:30:00.123456000", "2024-01-31T09:30:00.123456+00:00"),
        ("2024-01-31", "2024-01-31T00:00:00+00:00"),
        (1706693400123, "2024-01-31T09:30:00.123000+00:00"),
        ("1706693400123", "2024-01-31T09:30:00.123000+00:00"),
        (Decimal("1706693400123.456"), "2024-01-31T09:30:00.123456+00:00"),
        (-1, "1969-12-31T23:59:59.999000+00:00"),
        ("-infinity", "-infinity"),
        ("0044-03-15T05:41:16+05:41:16 BC", "0044-03-15T00:00:00+00:00 BC"),
        ("0001-01-01T00:00:00+02:00", "0001-12-31T22:00:00+00:00 BC"),
        ("10000-01-01T04:45:00+05:45", "9999-12-31T23:00:00+00:00"),
        ("12000-01-01T00:00:00+00:00", "12000-01-01T00:00:00+00:00"),
        (20240131, "1970-01-01T05:37:20.131000+00:00"),
        ("86400000", "1970-01-02T00:00:00+00:00"),
    ],
)
def test_a_time_has_one_spelling(given, stored):
    assert convert("timestamptz", given) == stored


def test_a_time_in_the_usual_spelling_is_refused_unless_the_calendar_has_it():
    rng = random.Random(0)
    for _ in range(3000):
        parts = [rng.choice([1900, 2000, 2023, 2024]), *map(rng.randrange, (14, 33, 24, 62, 62))]
        text = "{}-{:02}-{:02}T{:02}:{:02}:{:02}+00:00".format(*parts)
        try:
            expected = datetime(*parts, tzinfo=UTC).isoformat()
        except ValueError:
            with pytest.raises(ValueError, match="ISO 8601"):
                convert("timestamptz", text)
        else:
            assert convert("timestamptz", text) == expected


@pytest.mark.parametrize(
    ("kind", "value", "reason"),
    [
        ("timestamptz", "01/02/2024", "ISO 8601"),
        ("timestamptz", "2024-02-30T00:00:00Z", "ISO 8601"),
        *(
            ("timestamptz", text, "ambiguous")
            for text in ("20240131", "2024", "202401", "2024031", "202401310930", "20240131093000")
        ),
        ("timestamptz", True, "ISO 8601"),
        ("timestamptz", "2024-01-31T09:30:00.123456789Z", "finer than the microsecond"),
        ("Int", 2**31, "32 bits"),
        ("Int", Decimal("1.5"), "whole number"),
        ("Int", True, "found a boolean"),
        ("bigint", Decimal("1e999999999"), "64 bits"),
        ("bigint", "1,000", "found text"),
        ("float8", Decimal("1e400"), "range of a float"),
        ("String", 7, "found a number"),
        ("String", "a\0b", "NUL"),
        ("Boolean", "true", "true or false"),
    ],
)
def test_a_value_that_would_be_changed_is_refused(kind, value, reason):
    with pytest.raises(ValueError, match=reason):
        convert(kind, value)


@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [
        ("timestamptz", "2024-01-01T00:00:00Z", "2024-01-01T01:00:00.000+01:00"),
        ("bigint", 384622082018771969, "384622082018771969"),
        ("float8", 1, Decimal("1.00")),
        ("numeric", "1.50", Decimal("1.5")),
        ("jsonb", {"a": 1, "b": [Decimal("2.0")]}, {"b": [2], "a": 1}),
    ],
)
def test_two_spellings_are_one_key(kind, one, other):
    assert key(kind, one) == key(kind, other)


@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [
        ("timestamptz", "2024-01-01T00:00:00.000001Z", "2024-01-01T00:00:00Z"),
        ("bigint", 2**60, 2**60 + 1),
        ("jsonb", {"a": None}, {"a": "null"}),
        ("jsonb", [True], [1]),
        ("jsonb", Decimal("0." + "1" * 40), Decimal("0." + "1" * 41)),
    ],
)
def test_near_values_are_two_keys(kind, one, other):
    assert key(kind, one) != key(kind, other)
    assert key_value(key(kind, one)) == convert(kind, one)
