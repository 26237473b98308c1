import io
import zlib
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from graph_core.errors import GraphferryError
from tests.support.formats import keys_of, read, written

typed_formats = pytest.mark.parametrize("fileformat", ["parquet", "avro", "orc"])


def folder(fileformat, *tables, **keys):
    writer = keys_of(fileformat)
    files = [written(writer, pa.table(table), f"part-{n}") for n, table in enumerate(tables)]
    return read(keys_of(fileformat, **keys), *files)


def parquet(columns, **options):
    pq.write_table(pa.table(columns), out := io.BytesIO(), **options)
    return read(keys_of("parquet"), out.getvalue())


@typed_formats
def test_unlike_files_are_merged_without_loss(fileformat):
    first = {"n": pa.array([1], pa.int32()), "d": [Decimal("123.4")], "o": [[{"a": 1}]]}
    second = {"o": [[{"b": "x"}]], "d": [Decimal("0.125")], "n": [2**62], "late": [True]}
    assert folder(fileformat, first, second).to_pylist() == [
        {"n": 1, "d": Decimal("123.4"), "o": [{"a": 1, "b": None}], "late": None},
        {"n": 2**62, "d": Decimal("0.125"), "o": [{"a": None, "b": "x"}], "late": True},
    ]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (1, "1"),
        ("YQ==", b"a"),
        ([b"a"], ["a"]),
        (datetime.now(UTC), "2024-01-01"),
    ],
    ids=range(4),
)
def test_types_that_cannot_merge_are_named_with_their_files(one, other):
    with pytest.raises(
        GraphferryError, match=r"column a is .* in part-0.parquet, and .* in part-1"
    ):
        folder("parquet", {"a": [one]}, {"a": [other]})


def test_times_with_no_zone_count_as_utc_beside_instants():
    at = datetime.now(UTC)
    found = folder("parquet", {"a": [at.replace(tzinfo=None)]}, {"a": [at]})
    assert found["a"].to_pylist() == [at, at]


@pytest.mark.parametrize("nest", [lambda v: v, lambda v: [v]])
def test_a_value_that_the_merged_type_would_round_is_refused(nest):
    with pytest.raises(GraphferryError, match=r"^part-0.parquet: row 2: The column a"):
        folder("parquet", {"a": [nest(1), nest(2**53 + 1)]}, {"a": [nest(0.5)]})


@typed_formats
def test_a_schema_settles_a_type_and_cuts_no_column(fileformat):
    tables = {"A": [1]}, {"A": ["x"]}
    assert folder(fileformat, *tables, schema="a STRING").to_pydict() == {"a": ["1", "x"]}
    with pytest.raises(GraphferryError, match="lacks the column A"):
        folder(fileformat, *tables, schema="b STRING")


def test_sparks_int96_times_reach_the_year_9999_and_lose_no_digits():
    last = datetime(9999, 12, 31, 23, 59, 59, 999999, UTC)
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    found = parquet({"at": [last, None], "in": [[{"at": last}], None]}, **options).to_pylist()
    assert found[0] == {"at": last, "in": [{"at": last.replace(tzinfo=None)}]}
    with pytest.raises(GraphferryError, match="finer than microseconds"):
        parquet({"in": pa.array([[1]], pa.list_(pa.timestamp("ns")))}, **options)


@pytest.mark.parametrize(
    ("value", "message"),
    [([date(1582, 10, 14)], "before 1582"), (datetime(1960, 1, 1, 0, 0, 0, 1, UTC), "before 1970")],
)
def test_orc_refuses_the_times_that_java_would_not_read_back(value, message):
    with pytest.raises(GraphferryError, match=f"The column a .*{message}"):
        folder("orc", {"a": [value]})


def test_orc_has_sparks_local_times():
    field = pa.field("a", pa.int64(), metadata={"spark.sql.catalyst.type": "timestamp_ntz"})
    orc.write_table(pa.table([[1]], schema=pa.schema([field])), out := io.BytesIO())
    assert read(keys_of("orc"), out.getvalue())["a"][0] == pa.scalar(1, pa.timestamp("us"))


def test_the_julian_days_of_spark_2_are_not_taken_for_ours():
    def written_by(version):
        footer = {
            "org.apache.spark.sql.parquet.row.metadata": "",
            "org.apache.spark.version": version,
        }
        return parquet(pa.table({"a": [date(1, 1, 1)]}, metadata=footer)).to_pylist()

    assert written_by("3.5.0") == [{"a": date(1, 1, 1)}]
    with pytest.raises(GraphferryError, match="before 1582"):
        written_by("2.4.6")


def test_parquet_keeps_types_and_gathers_small_batches():
    table = pa.table(
        {"a": pa.array(range(100), pa.uint8()), "b": pa.array(range(100), pa.duration("s"))}
    )
    file = written(keys_of("parquet"), pa.Table.from_batches(table.to_batches(1)))
    assert pq.read_metadata(file.open()).num_row_groups == 1
    assert read(keys_of("parquet"), file).equals(table)


def test_an_avro_file_need_not_hold_records():
    fastavro.writer(out := io.BytesIO(), "long", [1, 2])
    assert read(keys_of("avro"), out.getvalue()).to_pydict() == {"value": [1, 2]}


def test_a_sequencefile_has_hadoops_layout():
    table = pa.Table.from_batches(pa.table({"a": ["x", "y" * 200]}).to_batches(1))
    head, _, rest = written(keys_of("sequencefile"), table).data.partition(b"DefaultCodec\0\0\0\0")
    assert head == (
        b"SEQ\x06\x21org.apache.hadoop.io.LongWritable\x19org.apache.hadoop.io.Text"
        b"\x01\x01\x2aorg.apache.hadoop.io.compress."
    )
    second, parts = io.BytesIO(rest.split(b"\xff" * 4 + rest[:16])[2]), []
    assert second.read(1) == b"\x01"
    while size := second.read(1):
        parts.append(zlib.decompress(second.read(size[0])))
    row = b'{"a":"' + b"y" * 200 + b'"}'
    assert parts == [b"\x08", (1).to_bytes(8), b"\x8f\xd2", b"\x8f\xd0" + row]


def test_an_avro_duration_is_read_as_its_bytes():
    span = {"type": "fixed", "name": "Span", "size": 12, "logicalType": "duration"}
    types = {"a": ["null", span], "b": {"type": "array", "items": "Span"}}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    rows = [{"a": b"\1" * 12, "b": [b"\2" * 12]}]
    fastavro.writer(out := io.BytesIO(), {"type": "record", "name": "R", "fields": fields}, rows)
    assert read(keys_of("avro"), out.getvalue()).to_pylist() == rows
