from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from uuid import UUID

import pyarrow as pa
import pytest

from graph_core.errors import ConfigError
from graphferry.migrations.arrow import values
from graphferry.migrations.job import job_file
from tests.support import snowflake_server
from tests.support.migrations import (
    AWKWARD,
    NESTED,
    assert_holds,
    memory,
    migrate,
    round_trip,
    spread_write,
    table_of,
)
from tests.support.snowflake_server import snowflake  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result")
CASED = {"keep_column_case": "on"}


@pytest.fixture
def sf(snowflake):  # noqa: F811
    yield snowflake
    assert not snowflake.sql("show tables like 'GRAPHFERRY%'")


def existing(sf, columns, *rows, **keys):
    keys = sf.keys(**keys)
    sf.sql(f"create table {keys['table']} ({columns})")
    for row in rows:
        sf.sql(f"insert into {keys['table']} values ({row})")
    return keys


def rows_of(sf, keys):
    return sf.sql(f"select * from {keys['table']} order by 1")


def test_awkward_and_nested_values_survive(sf):
    keys = sf.keys(options=CASED)
    round_trip(keys, keeps_types=["money", "ratio", "flag", "text", "bytes", "day", "at", "local"])
    assert rows_of(sf, keys) == [tuple(row.values()) for row in AWKWARD.to_pylist()]
    round_trip(sf.keys(options=CASED), table=NESTED)


def test_types_that_snowflake_lacks_survive(sf):
    columns = {
        "id": pa.array([2**64 - 1], pa.uint64()),
        "wide": pa.array([Decimal(10**50)], pa.decimal256(60, 2)),
        "kind": pa.array(["a"]).dictionary_encode(),
        "nothing": pa.nulls(1),
        "clock": [time(1, 2, 3, 4)],
        "span": [timedelta(days=-1, microseconds=1)],
        "far": [datetime(9999, 12, 31, tzinfo=UTC)],
        "low": [float("-inf")],
        "uuid": pa.array([UUID(int=7).bytes], pa.uuid()),
    }
    migrate(memory(pa.table(columns)), keys := sf.keys(options=CASED), verifymigration=True)
    assert_holds(keys, pa.table(columns | {"kind": ["a"]}))


def test_only_confirmed_attempts_of_a_spread_write_show(sf, monkeypatch):
    monkeypatch.setattr("graphferry.migrations.platforms.snowflake.writing.FILE_BYTES", 1)
    keys, table = sf.keys(options=CASED), AWKWARD.select(["id", "text"])
    spread_write(keys, pa.Table.from_batches(table.to_batches(3)))
    assert_holds(keys, table)


def test_plain_names_become_upper_case_and_still_verify(sf):
    keys, rows = sf.keys(), [{"id": 1, 'a "b"': "x"}]
    for _ in range(2):
        migrate(memory(rows), keys, verifymigration=True)
    assert table_of(keys).to_pylist() == [{"ID": 1, 'a "b"': "x"}] * 2
    assert "go to ID" in migrate(memory([{"id": 1, "ID": 2}]), keys, fails=True).error
    assert "Did you mean ID?" in migrate(memory([{"idd": 1}]), keys, fails=True).error


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [(1, "old"), (2, None)]),
        ({"savemode": "Overwrite"}, [(2, None)]),
        ({"savemode": "Overwrite", "options": {"TRUNCATE_TABLE": "ON"}}, [(2, None)]),
        ({"savemode": "Ignore"}, [(1, "old")]),
        ({"savemode": "ErrorIfExists"}, [(1, "old")]),
    ],
)
def test_save_modes(sf, keys, expected):
    keys = existing(sf, "id int, note varchar", "1, 'old'", **keys)
    migrate(memory([{"id": 2}]), keys, fails=keys.get("savemode") == "ErrorIfExists")
    assert rows_of(sf, keys) == expected


def test_overwrite_keeps_the_table_and_so_its_policies(sf):
    """fakesnow has no policies. Like them, a default goes when the table is made anew."""
    keys = existing(sf, "id int, note varchar default 'kept'", "1, 'old'", savemode="Overwrite")
    migrate(memory([{"id": 2}]), keys, verifymigration=True)
    assert rows_of(sf, keys) == [(2, "kept")]


def test_actions_run_between_the_commands_and_the_rows(sf):
    actions = {"preactions": "update %s set id = id * 2", "role": "R"}
    actions["postactions"] = "update %s set id = id + 1; ; update %s set id = id * 10;"
    keys = existing(sf, "id int", "1", options=actions)
    keys["pre_migrate_command"] = keys["post_migrate_command"] = (
        f"update {keys['table']} set id = id + 2"
    )
    migrate(memory([{"id": 7}]), keys)
    assert sf.connect.call_args.kwargs["role"] == "R"
    assert rows_of(sf, keys) == [(72,), (82,)]


def test_a_failed_overwrite_leaves_the_old_rows(sf):
    keys = existing(sf, "id int", "1", savemode="Overwrite")
    result = migrate(memory([{"id": 2}], then_raise=OSError("gone")), keys, fails=True)
    assert result.error.endswith("gone. No rows were written.")
    assert rows_of(sf, keys) == [(1,)]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("number(5, 1)", Decimal("1.25")),
        ("number(3, 0)", 1234),
        ("float", 2**53 + 1),
        ("date", datetime(2024, 1, 1, 12, 34, tzinfo=UTC)),
        ("variant", "[1234567890123456789012345678901234567890]"),
    ],
)
def test_a_value_that_would_be_rounded_is_refused(sf, kind, value):
    keys = existing(sf, f"v {kind}")
    error = migrate(memory([{"v": value}]), keys, fails=True).error
    assert "Row 1: The column V has a value that" in error
    assert not rows_of(sf, keys)


@pytest.mark.parametrize(
    ("column", "kept", "changed"),
    [
        (("TIMESTAMP_NTZ", 0, 3), "2024-01-01 00:00:00.123", "2024-01-01 00:00:00.1234"),
        (("TIMESTAMP_LTZ", 0, 8), "2024-01-01 00:00:00.12345678", "2024-01-01 00:00:00.123456789"),
        (
            ("TIMESTAMP_TZ", 0, 7),
            "2024-01-01 00:00:00.1234567+05:45",
            "2024-01-01 00:00:00.12345678",
        ),
        (("TIME", 0, 0), "01:02:03", "01:02:03.5"),
        (("ARRAY",), "[1]", "1"),
    ],
)
def test_limits_that_fakesnow_does_not_model(sf, column, kept, changed):
    from graphferry.migrations.platforms.snowflake.columns import Column

    spelt = partial(Column("V", *column).to_text, field=pa.field("v", pa.string()))
    assert spelt(pa.array([kept]))[0].as_py().startswith(kept.replace(" ", "T"))
    with pytest.raises(Exception, match="The column V has a value"):
        spelt(pa.array([changed]))


def test_a_subquery_gives_exact_numbers_and_compact_json(sf):
    query = """(select 0.1::number(10, 2) a, 7::number(9, 0) b, parse_json('{"k": [1]}') c) x"""
    table = table_of(sf.keys(table=query))
    assert table.schema.types == [pa.decimal128(10, 2), pa.int64(), values.JSON]
    assert table.to_pylist() == [{"A": Decimal("0.10"), "B": 7, "C": '{"k":[1]}'}]


@pytest.mark.parametrize("word", ["undefined", "NaN", "-Infinity"])
def test_words_that_json_lacks_are_refused(sf, word):
    from graphferry.migrations.platforms.snowflake.columns import as_json

    assert as_json(f'[\n "{word}", 1.10\n]', "V") == f'["{word}",1.10]'
    with pytest.raises(Exception, match="The column V has undefined"):
        as_json(f"[\n {word}\n]", "V")


def test_a_documents_strings_stay_strings_in_a_variant(sf, tmp_path):
    (tmp_path / "a.json").write_text('{"v": "123"}\n{"v": "null"}\n')
    files = {"platform": "filesystem", "path": "a.json", "fileformat": "json"}
    migrate(files, keys := existing(sf, "v variant"), verifymigration=True)
    assert rows_of(sf, keys) == [('"123"',), ('"null"',)]


def test_offsets_are_not_lost_between_two_snowflakes(sf, monkeypatch):
    """fakesnow gives every time in the session's zone, which here stands for a stored offset."""
    from graphferry.migrations.platforms.snowflake.account import Session

    keys = existing(sf, "t timestamp_tz", "'2024-01-01 00:00:00+00:00'")
    migrate(keys, sf.keys(), verifymigration=True)
    begin = Session.__init__

    def in_kathmandu(self, cursor):
        cursor._duck_conn.execute("set timezone = 'Asia/Kathmandu'")
        begin(self, cursor)

    monkeypatch.setattr(Session, "__init__", in_kathmandu)
    assert "The column T has times with an offset" in migrate(keys, sf.keys(), fails=True).error


def test_nanoseconds_are_read_and_never_lost_beside_a_far_date(sf, monkeypatch):
    from graphferry.migrations.platforms.snowflake import reading

    parts = [(0, 1)]  # Seconds and nanoseconds, which fakesnow cannot store.
    shape = pa.struct([("epoch", pa.int64()), ("fraction", pa.int32())])
    monkeypatch.setattr(snowflake_server, "_on_the_wire", lambda *_: pa.array(parts * 2, shape)[:2])
    monkeypatch.setattr(reading, "_with_nanoseconds", lambda session, table, columns: columns)
    keys = existing(sf, "t timestamp_ntz", "'2024-01-01'", "'2024-01-01'")
    assert table_of(keys)["T"].cast(pa.int64()).to_pylist() == [1, 1]
    parts.append((253402300799, 0))
    assert "The column T has" in migrate(keys, memory([]), fails=True).error


def test_a_short_chunk_fails_the_read(sf, monkeypatch):
    def short(*given, whole=snowflake_server.chunk_of, **keys):
        chunk = whole(*given, **keys)
        chunk.rowcount += 1
        return chunk

    monkeypatch.setattr(snowflake_server, "chunk_of", short)
    assert "incomplete" in migrate(existing(sf, "id int", "1"), memory([]), fails=True).error


def test_commands_run_and_a_failed_one_quotes_no_value(sf):
    keys = existing(sf, "id int", "1")
    keys["pre_migrate_command"] = f"delete from {keys['table']} where 'a%' like 'a%'"
    keys["post_migrate_command"] = "select 'personal'::int"
    error = migrate(memory([{"id": 2}]), keys, fails=True).error
    assert error.startswith("In post command 1")
    assert "personal" not in error
    assert rows_of(sf, keys) == [(2,)]


def test_the_login_has_its_options_and_no_telemetry_or_probing(sf):
    from snowflake.connector.connection import DEFAULT_CONFIGURATION

    key = "-----BEGIN PRIVATE KEY-----\nAAAA\nBBBB\n-----END PRIVATE KEY-----\n"
    options = {"sfwarehouse": "W", "sfRole": "R", "pem_private_key": key, "sfAccount": "A"}
    table_of(sf.keys(table="(select 1 a) x", options=options, password=None))
    given = sf.connect.call_args.kwargs
    assert all(isinstance(value, DEFAULT_CONFIGURATION[name][1]) for name, value in given.items())
    assert (given["warehouse"], given["role"], given["private_key"]) == ("W", "R", "AAAABBBB")
    assert given["platform_detection_timeout_seconds"] == 0
    assert given["session_parameters"]["CLIENT_TELEMETRY_ENABLED"] is False


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"options": {"continue_on_error": "on"}}, "continue_on_error is not supported: it drops"),
        ({"options": {"column_mapping": "order"}}, "always go by name"),
        ({"options": {"sfWarehous": "W"}}, "Did you mean sfWarehouse"),
        ({"options": {"preactions": "select 1; use role R"}}, "their own session"),
        ({"table": "(select 1) x"}, "table must be a name"),
        ({"url": "http://127.0.0.1"}, "expected a host"),
    ],
)
def test_what_cannot_be_honoured_is_refused(sf, keys, reason):
    source = sf.keys(url="${UNSET}", options={"continue_on_error": "off"})
    with pytest.raises(ConfigError, match=reason) as caught:
        job_file.check({"migrations": [{"source": source, "destination": sf.keys(**keys)}]}, "job")
    assert "source" not in str(caught.value)


def test_an_upsert_merges_by_the_tables_key_and_adds_columns(sf):
    keys = existing(sf, "id int primary key, v varchar", "1, 'a'", "2, 'b'", savemode="Upsert")
    rows = [{"id": 2, "v": None, "attempt": 5}, {"id": 3, "v": "c", "attempt": 6}]
    assert "set addcolumns" in migrate(memory(rows), keys, fails=True).error
    migrate(memory(rows), keys | {"addcolumns": True}, verifymigration=True)
    migrate(memory([{"id": 1}, {"id": 4}]), keys)
    assert rows_of(sf, keys) == [(1, "a", None), (2, None, 5), (3, "c", 6), (4, None, None)]


def test_an_upsert_checks_the_keys_that_snowflake_does_not(sf):
    keys = sf.keys(savemode="Upsert", primarykey="k")
    for _ in ("missing", "there"):
        for bad, reason in (("a", "Two rows"), (None, "is null")):
            error = migrate(memory([{"k": "a"}, {"k": bad}]), keys, fails=True).error
            assert reason in error
            assert "No rows were written" in error
        migrate(memory([{"k": "a"}]), keys)
    assert rows_of(sf, keys) == [("a",)]
