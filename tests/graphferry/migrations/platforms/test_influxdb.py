import random
from decimal import Decimal
from itertools import product

import pyarrow as pa
import pytest

from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.job import job_file
from graphferry.migrations.platforms.influxdb import measurement, writing
from tests.support.influxdb_server import ROW_LIMIT, influxdb  # noqa: F401
from tests.support.migrations import (
    AWKWARD,
    NESTED,
    assert_holds,
    end,
    memory,
    migrate,
    round_trip,
    spread_write,
    table_of,
)
from tests.support.relay import relay  # noqa: F401

# ruff: noqa: F811
outside = pytest.mark.outside
KEYS = {"platform": "influxdb", "cluster": "127.0.0.1", "database": "d", "measurement": "m"}


def timed(table, start=1_700_000_000_000_000_001):
    table = pa.table(table)
    return table.append_column("time", pa.array(range(start, start + len(table)), measurement.TIME))


def holding(influxdb, *lines):
    keys = influxdb.keys()
    for line in lines:
        influxdb.client.write_points(f"{keys['measurementname']}{line}", protocol="line")
    return keys


def points(influxdb, keys):
    found = influxdb.client.query(f"select * from {keys['measurementname']}", epoch="ns")
    return list(found.get_points())


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"savemode": "Overwrite"}, "not supported. Use one of Append"),
        ({"cluster": "a,b"}, "one host"),
    ],
)
def test_a_check_names_what_is_wrong(keys, reason):
    with pytest.raises(ConfigError, match=reason):
        job_file.check({"migrations": [{"source": KEYS, "destination": KEYS | keys}]}, "job")


@pytest.mark.parametrize(
    ("last", "reason"),
    [(b"", "before the last row"), (b'{"results": [{"error": "killed"}]}', "killed")],
)
def test_a_reply_that_is_cut_short_is_an_error(relay, last, reason):
    first = b'{"results": [{"series": [{"values": [["n", "float"]]}], "partial": true}]}\n'
    server = relay(lambda _: (200, first + last))
    assert reason in migrate(KEYS | {"port": server.port}, memory(), fails=True).error


@outside
def test_awkward_values_survive(influxdb):
    keys = influxdb.keys()
    round_trip(keys, table=timed(AWKWARD), keeps_types=("time", "big", "ratio", "flag", "text"))
    first = points(influxdb, keys)[0]
    assert (first["time"], first["big"]) == (1_700_000_000_000_000_001, 2**63 - 1)
    assert first["money"] == "1234567890123456789012.0123456789"
    round_trip(influxdb.keys(), table=timed(NESTED), keeps_types=("time",))


@outside
def test_every_name_and_tag_is_kept_or_refused(influxdb):
    signs = ["a", " ", ",", "=", '"', "'", "\\", "#", "\t", "é"]
    texts = ["".join(pair) for pair in product(signs, repeat=2)] + ["a\\a", "a\nb", "a\0"]
    picker, kept = random.Random(1), 0
    for _ in range(60):
        name, tag, field, value = picker.sample(texts, 4)
        rows = timed({tag: [value, None], field: [picker.choice(texts), '\\"\n'], "id": [1, 2]})
        keys = influxdb.keys(tags=[tag])
        keys["measurementname"] = name + keys["measurementname"] + name
        try:
            load = end("destination", keys).load(rows.schema, is_distributed=False)
            load.write(rows.to_batches())
        except GraphferryError as error:
            assert "cannot escape" in str(error) or "a tag cannot hold" in str(error)  # noqa: PT017
            continue
        assert table_of(keys).select(rows.schema.names).equals(rows), (name, tag, field, value)
        kept += 1
    assert kept >= 10


@outside
def test_any_text_fits_a_field(influxdb):
    texts = ["".join(signs) for signs in product(' ,="\\\n#', repeat=3)]
    round_trip(
        influxdb.keys(), table=timed({"a": texts, "b": texts[::-1], "id": range(len(texts))})
    )


@outside
@pytest.mark.parametrize(
    ("table", "more", "reason"),
    [
        (AWKWARD, {}, "no column named time"),
        ([{"time": "2024-01-01T00:00:00Z", "n": 1}, {"n": 2}], {}, "The column time has a null"),
        ([{"time": 1700000000, "n": 1}], {}, "The column time has a value"),
        ([{"Time": "2300-01-01T00:00:00Z", "n": 1}], {}, "The column Time has a value"),
        ([{"time": "2024-01-01", "n": n} for n in (1, 2)], {}, "same time and tags"),
        (timed({"t": [""], "n": [1]}), {"tags": ["t"]}, "The column t has empty text"),
        (timed({"t": ["a\nb"], "n": [1]}), {"tags": "t"}, "The column t has empty text, a line"),
        (timed({"n": [1, None]}), {}, "null in every field (n)"),
        (timed({"n": [float("nan")]}), {}, "The column n has a NaN"),
        (timed({"n": pa.array([2**63], pa.uint64())}), {}, "The column n has a value"),
        (timed({"n": [1], "m": [2]}), {"fields": ["n"]}, "The column m must be in tags or"),
        (timed({"n": [1]}), {"tags": ["n"]}, "A point needs a field"),
        (timed({"load": [1]}), {"fields": ["laod"]}, "Did you mean load?"),
        (timed({"n": [1]}), {"measurementname": "n"}, "is not read from the column n"),
        (timed({"n": [1]}), {"measurementname": "#m"}, "cannot escape the name '#m'"),
        (timed({"n": [1]}), {"database": "absent"}, "database not found"),
        (timed({"n": [1]}), {"password": "not the password"}, "authorization failed"),
    ],
)
def test_what_would_be_dropped_or_bent_is_refused_by_name(influxdb, table, more, reason):
    error = migrate(memory(table), influxdb.keys(**more), fails=True).error
    assert reason in error
    assert error.endswith("No rows were written.")


@outside
def test_a_field_keeps_its_type_and_a_tag_stays_one(influxdb):
    keys = holding(influxdb, ",host=a n=0.5 1")
    rows = timed({"host": ["b"], "n": [2], "price": [Decimal("9.99")]})
    migrate(memory(rows), keys, verifymigration=True)
    found = table_of(keys).drop_columns("time").to_pylist()[1]
    assert found == {"host": "b", "n": 2.0, "price": 9.99}
    error = migrate(memory(timed({"n": [2**53 + 1]})), keys, fails=True).error
    assert "The column n has a value that double cannot hold" in error


@outside
def test_no_row_limit_cuts_a_copy_and_tags_stay_tags(influxdb, monkeypatch):
    monkeypatch.setattr(measurement, "CHUNK_ROWS", 70)
    monkeypatch.setattr(writing, "REQUEST_POINTS", 70)
    count = ROW_LIMIT * 3
    rows = timed({"host": ["a", "b", None] * ROW_LIMIT, "id": range(count)}, 9 * 10**18)
    source, keys = influxdb.keys(tags=["host"]), influxdb.keys()
    migrate(memory(rows), source)
    assert len(points(influxdb, source)) < count
    assert migrate(source, keys, verifymigration=True).rows == count
    assert table_of(keys).equals(table_of(source), check_metadata=True)
    assert table_of(keys).select(rows.schema.names).equals(rows)


@outside
def test_a_field_with_a_type_for_each_shard_is_read_exactly(influxdb):
    values = ["2.5", f"{2**53 + 1}i", '"x"', "false", "1e300"]
    keys = holding(influxdb, *(f",n=t n={v} {place * 10**16}" for place, v in enumerate(values)))
    table = table_of(keys)
    assert table["n"].to_pylist() == ["2.5", str(2**53 + 1), '"x"', "false", "1e300"]
    assert table["n_1"].to_pylist() == ["t"] * 5


@outside
def test_points_that_the_server_drops_fail_the_run(influxdb):
    keys = influxdb.keys(retentionpolicy="brief")
    keys["pre_migrate_command"] = "create retention policy brief on tests duration 1h replication 1"
    result = migrate(memory(timed({"n": [1, 2]})), keys, fails=True)
    assert "points beyond retention policy" in result.error
    assert (result.rows, result.rows_in_doubt) == (0, 2)
    round_trip(keys, table=timed({"id": [1]}, 9 * 10**18))
    assert points(influxdb, keys) == []


@outside
def test_a_failed_source_leaves_a_count_and_a_failed_command_fails(influxdb):
    keys = influxdb.keys()
    broken = memory(timed({"n": [1, 2]}), then_raise=GraphferryError("It broke."))
    assert migrate(broken, keys, fails=True).rows == len(points(influxdb, keys)) == 2
    dropped = keys | {"pre_migrate_command": f"drop measurement {keys['measurementname']}"}
    assert "no such measurement" in migrate(dropped, memory(), fails=True).error
    wrong = keys | {"pre_migrate_command": "drop everything"}
    assert "error parsing query" in migrate(wrong, memory(), fails=True).error


@outside
def test_a_spread_load_writes_each_row_once(influxdb):
    keys = influxdb.keys()
    spread_write(keys, timed(AWKWARD))
    assert_holds(keys, AWKWARD)


@outside
def test_a_null_over_a_stored_value_is_refused_until_the_job_allows_it(influxdb):
    keys = holding(influxdb, ",host=a x=1i,y=1i 5", ",host=b,rack=r x=1i,y=1i 5")

    def write(host, **more):
        table = timed({"host": [host], "x": [2], "y": pa.nulls(1, pa.int64())}, start=5)
        return migrate(memory(table), keys, **more).error

    assert "The column y has a null where the stored point" in write("a", fails=True)
    for _ in range(2):
        write("b")  # With no rack, it is another point.
    keys["ignorenulls"] = True
    write("a")
    found = {(p["host"], p["rack"], p["x"], p["y"]) for p in points(influxdb, keys)}
    assert found == {("a", None, 2, 1), ("b", None, 2, None), ("b", "r", 1, 1)}
