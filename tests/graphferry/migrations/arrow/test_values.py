from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import casting, inference, values
from graphferry.migrations.arrow.casting import InexactError
from tests.support.random_columns import LEAVES, present, random_array, random_type, spelt


def test_text_and_json_values_give_back_any_column():
    random = Random(1)
    for kind in [*LEAVES, *(random_type(random, 3) for _ in range(300))]:
        array = random_array(random, kind, 8)[1:]
        assert spelt(casting.cast(values.as_text(array), kind, "c")) == spelt(array)
        assert spelt(casting.from_values(values.to_values(array), kind, "c")) == spelt(array)


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (0.1, pa.float32(), "0.1"),
        (-float("inf"), pa.float64(), "-Infinity"),
        (Decimal("1E-10"), pa.decimal128(20, 10), "0.0000000001"),
        (b"\xff", pa.binary(), "/w=="),
        (-1, pa.timestamp("ns", "Asia/Tokyo"), "1969-12-31T23:59:59.999999999Z"),
        (-1500, pa.duration("ms"), "PT-1.5S"),
        ([(1, b"a")], pa.map_(pa.int8(), pa.binary()), '{"1":"YQ=="}'),
        (None, pa.list_(pa.string()), None),
    ],
)
def test_each_type_has_one_spelling(value, kind, text):
    assert values.as_text(pa.array([value], kind)).to_pylist() == [text]


@pytest.mark.parametrize(
    "array",
    [
        pa.array([[("a", 1), ("a", 2)]], pa.map_(pa.string(), pa.int8())),
        pa.array([2**62], pa.timestamp("us")),
        pa.array([2**31 - 1], pa.date32()),
    ],
)
def test_what_text_cannot_spell_is_refused(array):
    with pytest.raises(GraphferryError):
        values.as_text(array)


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        (7, pa.decimal128(1, 0), 7),
        (0.1, pa.decimal128(5, 2), Decimal("0.1")),
        ("1.0e3", pa.int16(), 1000),
        ("0.10000000000000001", pa.float64(), 0.1),
        (2**62, pa.float64(), 2.0**62),
        (
            "1970-01-01T02:00:00.000000+02:00",
            pa.timestamp("s", "UTC"),
            datetime.fromtimestamp(0, UTC),
        ),
        (time(1, 2, 3, 4000), pa.time32("ms"), time(1, 2, 3, 4000)),
        (timedelta(days=2), pa.duration("s"), timedelta(days=2)),
        ("a", pa.dictionary(pa.int8(), pa.string()), "a"),
    ],
)
def test_a_value_that_fits_changes_its_type(value, kind, expected):
    assert casting.cast(pa.array([value]), kind, "c").to_pylist() == [expected]
    assert casting.from_values([value], kind, "c").to_pylist() == [expected]


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (2**53 + 1, pa.float64()),
        (1 / 3, pa.float32()),
        ("1e400", pa.float64()),
        ("1e-400", pa.float64()),
        (1.5, pa.int64()),
        ("0x10", pa.int64()),
        (-1, pa.uint8()),
        (2, pa.bool_()),
        (str(2**128 + 5), pa.decimal128(38, 2)),
        (str(2**256 + 5), pa.decimal256(76, 0)),
        (Decimal("1.25"), pa.decimal128(5, 1)),
        (datetime(2024, 1, 1, 10, tzinfo=UTC), pa.date32()),
        (datetime(2024, 1, 1, 0, 0, 0, 1, UTC), pa.timestamp("ms", "UTC")),
        (datetime(9999, 1, 1, tzinfo=UTC), pa.timestamp("ns", "UTC")),
        (1, pa.timestamp("us")),
        ({"a": 1, "b": 2}, pa.struct([("a", pa.int64())])),
        ([2**53 + 1], pa.list_(pa.float64())),
    ],
)
def test_a_value_that_would_change_is_refused(value, kind):
    with pytest.raises(InexactError, match="The column c "):
        casting.cast(pa.array([value]), kind, "c")
    with pytest.raises(InexactError):
        casting.from_values([value], kind, "c")


def test_a_time_of_day_keeps_its_zone():
    documents = [{"a": time(1, tzinfo=timezone(timedelta(hours=2)))}]
    batch = casting.from_documents(documents, inference.schema_of([documents]))
    assert values.to_documents(batch) == [{"a": "01:00:00+02:00"}]


@pytest.mark.parametrize(
    ("found", "kind"),
    [
        ([None], pa.null()),
        ([-(2**63), 2**63 - 1], pa.int64()),
        ([2**63, 1], pa.decimal128(19, 0)),
        ([1, Decimal("0.1")], pa.float64()),
        ([2**53 + 1, Decimal("0.5")], pa.decimal128(17, 1)),
        ([10**80], values.JSON),
        ([1, "1"], values.JSON),
        ([{}], values.JSON),
        ([date(2024, 1, 1)], pa.date32()),
        ([[], [{"a": 1}], [{"b": "x"}]], pa.list_(pa.struct({"a": pa.int64(), "b": pa.string()}))),
    ],
)
def test_a_type_is_inferred_from_all_chunks(found, kind):
    assert inference.schema_of([{"a": value}] for value in found) == pa.schema({"a": kind})


def test_nan_among_mixed_values_is_not_null():
    found = casting.from_values([{"a": [float("nan")]}, float("-inf")], values.JSON, "c")
    assert found.to_pylist() == ['{"a":["NaN"]}', '"-Infinity"']


def test_inferred_columns_hold_any_documents():
    scalars = [None, True, "", "1", 0, -(2**63), 2**64, 2**53 + 1, 10**80]
    scalars += map(Decimal, ["0.1", "1.50", "1E+30", "1E-400", "0.1234567890123456789"])

    def value(random, among, depth):
        shape = random.randrange(4) if depth else None
        if shape == 0:
            return [value(random, among, depth - 1) for _ in range(random.randrange(3))]
        if shape == 1:
            return {name: value(random, among, depth - 1) for name in random.sample("abc", 2)}
        return random.choice(among)

    for random in map(Random, range(400)):
        among = random.sample(scalars, 2)
        documents = [{"x": value(random, among, 3), "id": n} for n in range(3)]
        schema = inference.schema_of([documents[:1], documents[1:]])
        assert present(values.to_documents(casting.from_documents(documents, schema))) == present(
            documents
        )


def test_json_inside_a_struct_or_list_keeps_its_quotes_as_text():
    def holding(kind):
        return pa.struct({"one": kind, "many": pa.list_(kind)})

    rows = [None, {"one": "1", "many": [1, "1", None]}, {"one": None, "many": None}, None]
    array = casting.from_values(rows, holding(values.JSON), "a")[1:]
    found = casting.cast(array, holding(pa.string()), "a").to_pylist()
    assert found == [{"one": '"1"', "many": ["1", '"1"', None]}, *rows[2:]]
