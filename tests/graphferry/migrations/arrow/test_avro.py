import io
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import fastavro
import pyarrow as pa
import pytest

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.arrow.avro import Converter, arrow_type, avro_schema


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


def over_the_wire(converter, found):
    fastavro.writer(out := io.BytesIO(), converter.parsed, found)
    return list(fastavro.reader(io.BytesIO(out.getvalue())))


def test_names_that_avro_forbids_come_back():
    schema = pa.schema([("a b", pa.struct([("1", pa.int64())])), ("a_b", pa.string())])
    made = avro_schema(schema, "Row", "shop")
    assert [field["name"] for field in made["fields"]] == ["a_b_", "a_b"]
    assert arrow_type(made) == pa.struct(schema)


def test_logical_types_are_avros_own():
    row = {"at": datetime(1969, 12, 31, 23, 59, 59, 1, UTC), "price": Decimal("-1.50")}
    batch = pa.RecordBatch.from_pylist([row])
    converter = Converter(avro_schema(batch.schema))
    assert over_the_wire(converter, converter.from_batch(batch)) == [row]


def test_a_schema_from_elsewhere_is_read_and_written():
    converter = Converter(
        record(
            "shop.Node",
            id={"type": "string", "logicalType": "uuid"},
            kind={"type": "enum", "name": "Kind", "symbols": ["A", "B"]},
            again="Kind",
            mixed=["null", "long", "string", "double"],
            next=["null", "Node"],
            span={"type": "fixed", "name": "Span", "size": 12, "logicalType": "duration"},
        )
    )
    shared = {"id": UUID(int=1), "kind": "A", "again": "B", "next": None, "span": b"\1" * 12}
    found = [shared | {"mixed": mixed} for mixed in (2**62 + 1, "1", 0.1, None)]
    array = converter.to_array([*over_the_wire(converter, found), None], "value")
    assert array.type.field("mixed").type == array.type.field("next").type == values.JSON
    *records, tombstone = converter.from_array(array, "value")
    assert (over_the_wire(converter, records), tombstone) == (found, None)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"flag": None, "kind": "A"}, "Row.flag"),
        ({"flag": True, "kind": "secret"}, "kind"),
        ({"flag": True, "kind": "A", "n": 2**31}, "The column n"),
        ({"flag": True, "kind": "A", "other": 1}, "no field for the column other"),
    ],
)
def test_a_value_that_the_schema_cannot_hold_is_refused_by_name(row, message):
    kind = {"type": "enum", "name": "Kind", "symbols": ["A"]}
    converter = Converter(record("Row", flag="boolean", kind=kind, n=["null", "int"]))
    with pytest.raises(GraphferryError, match=message) as caught:
        converter.from_batch(pa.RecordBatch.from_pylist([row]))
    assert "secret" not in str(caught.value)
