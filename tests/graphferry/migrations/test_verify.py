"""Verification takes any spelling of a value, and no other value."""

from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest

from graphferry.errors import VerificationError
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.platform_api import Scan
from graphferry.migrations.rows import LocalRows
from graphferry.migrations.verify import verify
from tests.support.migrations import memory, migrate
from tests.support.random_columns import LEAVES, random_array, random_type


def is_verified(written, found):
    tables = (pa.table({"v": column}) for column in (written, found))
    given, after = (LocalRows(Scan(table.schema, [table.to_batches])) for table in tables)
    with suppress(VerificationError):
        verify(given, None, after, "replace", lambda _: None)
        return True
    return False


def json(*texts):
    return pa.array(texts, values.JSON)


def test_any_column_equals_its_text_and_no_other_rows():
    random = Random(1)
    for kind in [*LEAVES, *(random_type(random, 2) for _ in range(100))]:
        array, other = random_array(random, kind, 6), random_array(random, kind, 6)
        text, others = values.as_text(array), values.as_text(other)
        assert is_verified(array, text), kind
        assert is_verified(text, array), kind
        if text.null_count != others.null_count:
            assert not is_verified(array, others), kind


@pytest.mark.parametrize(
    ("written", "same", "changed"),
    [
        (["null"], json("null"), json(None)),
        (json("null"), ["null"], pa.array([None], pa.string())),
        (json('"123"'), json(' "123"'), json("123")),
        (['{"a": null, "b": 1.50}'], json('{"b":1.5,"a":null}'), json('{"b":1.5}')),
        (["1.250"], [Decimal("1.25")], [Decimal("1.2")]),
        (["9" * 40], [Decimal("9" * 40)], [Decimal("9" * 39 + "8")]),
        (["0.10000000000000001"], [0.1], [0.10000000000000002]),
        ([2**53 + 1], [Decimal(2**53 + 1)], [2.0**53]),
        ([0.1234567891], ["0.1234567891"], pa.array([0.1234567891], pa.float32())),
        ([-0.0], [0], [0.0]),
        ([True], [1], [2]),
        ([float("nan")], ["nan"], ["Infinity"]),
        (["1e400"], json("10e399"), [float("inf")]),
        (["2024-01-01 02:00+02"], [date(2024, 1, 1)], [datetime(2024, 1, 1, 2, tzinfo=UTC)]),
        (["1970-01-01T00:00:00.0000001"], pa.array([100], "timestamp[ns]"), [date(1970, 1, 1)]),
        ([["7"]], [[7]], [[7, None]]),
    ],
)
def test_a_spelling_does_not_count_and_a_value_does(written, same, changed):
    assert is_verified(written, same)
    assert not is_verified(written, changed)


def test_a_fault_in_our_own_conversion_is_caught(monkeypatch):
    keys = {"platform": "sqlite", "path": "a.db", "table": "t"}
    keys["jdbcoptions"] = {"createTableColumnTypes": "v decimal_blob(38, 2)"}
    parse = casting._parse_decimals

    def without_cents(text, kind):
        return parse(pa.array([t.partition(".")[0] for t in text.to_pylist()]), kind)

    monkeypatch.setattr(casting, "_parse_decimals", without_cents)
    result = migrate(memory([{"v": "2"}, {"v": "1.25"}]), keys, verifymigration=True, fails=True)
    assert "The first that did not arrive is row 2." in result.error
