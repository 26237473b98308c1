import random
from collections import Counter
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from threading import Event
from uuid import UUID, uuid1

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from graph_core.errors import ConfigError
from graphferry.migrations.job import job_file
from tests.support.cassandra_server import (
    PASSWORD,
    READ_TIMEOUT,
    WRITE_TIMEOUT,
    cassandra,  # noqa: F401
    invalid,
    serving,
)
from tests.support.certificates import STORE_PASSWORD, mutual_tls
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
from tests.support.servers import free_port

SIMPLE = {"id": "int", "note": "text"}
OUTPUT, SSL = "spark.cassandra.output.", "spark.cassandra.connection.ssl."
SMALL_PAGES = {"spark.cassandra.input.fetch.size_in_rows": 7}


@pytest.fixture
def server(cassandra):  # noqa: F811
    return cassandra


def numbered(count):
    return memory([{"id": n, "note": str(n)} for n in range(count)])


def test_awkward_and_nested_values_survive(server):
    # A timestamp has only milliseconds and a list no nulls, so those columns are text.
    kinds = ["bigint", "varint", "decimal", "double", "boolean", "text", "blob", "date"]
    kinds += ["text"] * 3
    columns = dict(zip(AWKWARD.column_names, kinds, strict=True))
    round_trip(server.keys(columns), keeps_types=["ratio", "flag", "text", "bytes", "day"])
    spread_write(keys := server.keys(columns))
    assert_holds(keys, AWKWARD)
    owner = ("udt", {"name": "text", "ids": ("list", "bigint")})
    round_trip(server.keys({"id": "int", "tags": "text", "owner": owner}), table=NESTED)
    assert {level for _, level in server.statements if "system." not in _} == {"LOCAL_QUORUM"}


def test_every_type_arrives_as_its_own_bytes_and_copies_exactly(server):
    moment, uuid = datetime(9999, 12, 31, 23, 59, 59, 999000, UTC), uuid1(node=1)
    cases = {
        "id": ("tinyint", -1, b"\xff"),
        "small": ("smallint", 2, b"\0\2"),
        "ascii": ("ascii", "a", b"a"),
        "float": ("float", 0.5, b"\x3f\0\0\0"),
        "varint": ("varint", str(10**80), (10**80).to_bytes(34)),
        "decimal": ("decimal", Decimal("1.50"), b"\0\0\0\2\0\x96"),
        "uuid": ("uuid", str(UUID(int=7)), (7).to_bytes(16)),
        "timeuuid": ("timeuuid", str(uuid), uuid.bytes),
        "inet": ("inet", "::1", (1).to_bytes(16)),
        "date": ("date", date(1969, 12, 31), b"\x7f\xff\xff\xff"),
        "time": ("time", time(0, 0, 0, 1), (1000).to_bytes(8)),
        "at": ("timestamp", moment, (253402300799999).to_bytes(8)),
        "duration": ("duration", "P1M2DT0.000000003S", b"\2\4\6"),
        "set": (("set", "tinyint"), [3], b"\0\0\0\1\0\0\0\1\3"),
        "tuple": (("tuple", "tinyint", "text"), {"0": 1, "1": None}, b"\0\0\0\1\1\xff\xff\xff\xff"),
        "vector": (("vector", 1), [0.5], b"\x3f\0\0\0"),
        "empty": (("frozen", ("list", "int")), [], b"\0\0\0\0"),
    }
    columns = {name: kind for name, (kind, _, _) in cases.items()}
    table = pa.table({name: [value] for name, (_, value, _) in cases.items()})
    columns["map"] = ("map", "timestamp", ("list", "date"))
    by_time = pa.map_(pa.timestamp("us", "UTC"), pa.list_(pa.date32()))
    table = table.append_column("map", pa.array([[(moment, [date(1, 1, 1)])]], by_time))
    first, second = server.keys(columns), server.keys(columns)
    round_trip(first, table=table)
    (row,) = server.rows(first)
    assert {name: row[name] for name in cases} == {name: case[2] for name, case in cases.items()}
    migrate(first, second, verifymigration=True)
    assert server.rows(second) == [row]


def test_timestamps_are_exact_in_any_year(server):
    rng = random.Random(1)
    ticks = [rng.randrange(-62135596800000, 253402300800000) for _ in range(300)]
    at = pa.array(ticks, pa.timestamp("ms", "UTC"))
    round_trip(
        server.keys({"id": "int", "at": "timestamp"}), table=pa.table({"id": range(300), "at": at})
    )


def test_decimals_are_measured_for_others_and_keep_their_scale_for_cassandra(server):
    first, second = (server.keys({"id": "int", "price": "decimal"}) for _ in range(2))
    migrate(
        memory(
            [{"id": 1, "price": "1.5"}, {"id": 2, "price": "1E+3"}, {"id": 3, "price": "0.250"}]
        ),
        first,
    )
    prices = table_of(first)["price"]
    assert (prices.type, pc.sum(prices).as_py()) == (pa.decimal128(38, 3), Decimal("1001.75"))
    migrate(first, second)
    assert sorted(server.rows(second), key=lambda row: row["id"]) == server.rows(first)


@pytest.mark.parametrize("is_random", [False, True])
def test_ranges_and_pages_cover_the_ring_once(server, is_random):
    if is_random:
        server.use_random_partitioner()
    keys = server.keys(SIMPLE, partition=("note", "id"), sparkoptions=SMALL_PAGES)
    migrate(numbered(200), keys)
    assert sorted(table_of(keys)["id"].to_pylist()) == list(range(200))
    assert 'token("note", "id") > ?' in server.statements[-1][0]
    bounds = [partition.args[3:] for partition in end("source", keys).scan().partitions]
    assert (bounds[0][0], bounds[-1][1]) == ((-1, 2**127) if is_random else (-(2**63), 2**63 - 1))


def test_a_page_that_keeps_timing_out_fails_the_read(server):
    migrate(numbered(100), keys := server.keys(SIMPLE, sparkoptions=SMALL_PAGES))
    faults = iter([READ_TIMEOUT] * 3)
    server.fault = lambda query, cells, page: page == 2 and next(faults, None)
    assert len(table_of(keys)) == 100
    server.fault = lambda query, cells, page: page == 2 and READ_TIMEOUT
    assert "timed out" in migrate(keys, memory([]), fails=True).error


def test_each_page_has_its_own_retries(server):
    migrate(numbered(200), keys := server.keys(SIMPLE, sparkoptions=SMALL_PAGES))
    asked = Counter()

    def twice_on_each_page(query, cells, page):
        asked[*cells, page] += 1
        return asked[*cells, page] <= 2 and READ_TIMEOUT

    server.fault = twice_on_each_page
    assert len(table_of(keys)) == 200


def test_a_stall_on_a_later_page_is_noticed(server):
    migrate(numbered(100), keys := server.keys(SIMPLE))
    keys["sparkoptions"], released = SMALL_PAGES | {"spark.cassandra.read.timeoutMS": 500}, Event()
    server.fault = lambda query, cells, page: page == 2 and released.wait(5) and None
    assert "timeout" in migrate(keys, memory([]), fails=True).error
    released.set()


@pytest.mark.parametrize(("ignores", "note"), [(None, b"0"), (True, b"0"), ("false", None)])
def test_a_null_over_a_value_is_refused_until_the_job_says_which_wins(server, ignores, note):
    migrate(
        numbered(1), keys := server.keys(SIMPLE, sparkoptions={f"{OUTPUT}ignoreNulls": ignores})
    )
    error = migrate(memory([{"ID": 0, "NOTE": None}]), keys, fails=ignores is None).error
    assert (
        ignores is not None or "The column note has a null where the table holds a value" in error
    )
    assert server.rows(keys) == [{"id": b"\0\0\0\0", "note": note}]


def test_nulls_that_meet_no_value_can_be_written_again_and_leave_no_tombstone(server):
    keys = server.keys(SIMPLE | {"more": "text"})
    rows = [{"id": 0, "note": None, "more": "a"}, {"id": 1, "note": "b", "more": None}]
    for _ in range(2):
        migrate(memory(rows), keys, verifymigration=True)
    assert sorted(map(sorted, server.rows(keys))) == [["id", "more"], ["id", "note"]]


def test_ttls_are_not_dropped_between_two_tables_unless_the_job_gives_a_new_one(server):
    columns = SIMPLE | {"tags": ("list", "text")}
    first, second = server.keys(columns), server.keys(columns)
    migrate(numbered(3), first)
    migrate(first, second)
    migrate(numbered(1), first | {"sparkoptions": {f"{OUTPUT}ttl": 60}})
    for keys in ({}, {"mappings": ["id", "note"]}):
        error = migrate(first, second, fails=True, **keys).error
        assert "The column note has a value with a TTL" in error
    assert migrate(first, second | {"sparkoptions": {f"{OUTPUT}ttl": 0}}).rows == 3
    assert len(table_of(first)) == 3
    server.tables[second["table"]].default_ttl = 60
    assert "has a default_time_to_live" in migrate(second, first, fails=True).error


def test_two_values_of_a_static_column_in_one_partition_are_refused(server):
    keys = server.keys(SIMPLE | {"n": "int"}, clustering=("n",), static=("note",))
    rows = [{"id": 1, "n": 1, "note": "a"}, {"id": 1, "n": 2, "note": "a"}]
    migrate(memory([*rows, {"id": 2, "n": 1, "note": "b"}]), keys)
    error = migrate(memory([*rows, {"id": 1, "n": 3, "note": "b"}]), keys, fails=True).error
    assert "The column note is static" in error


def test_a_password_goes_to_another_address_in_the_clear_only_on_request():
    with serving(host="127.0.0.2") as server:  # It counts as another machine.
        keys = server.keys(SIMPLE)
        assert "ssl.enabled to false" in migrate(numbered(1), keys, fails=True).error
        assert server.logins == 0
        migrate(numbered(1), keys | {"sparkoptions": {f"{SSL}enabled": False}})
        assert len(server.rows(keys)) == 1


def test_ttl_and_consistency_reach_the_server(server):
    options = {f"{OUTPUT}ttl": "60", f"{OUTPUT}consistency.level": "all"}
    migrate(numbered(1), server.keys(SIMPLE, sparkoptions=options))
    assert server.statements[-1][0].endswith("using ttl 60")
    assert server.statements[-1][1] == "ALL"


def test_counters_are_added_to_and_never_sent_twice(server):
    keys = server.keys({"id": "int", "hits": "counter"})
    migrate(memory([{"id": 1, "hits": 2}, {"id": 1, "hits": 3}]), keys)
    assert table_of(keys).to_pylist() == [{"id": 1, "hits": 5}]
    server.fault, server.statements = lambda *_: WRITE_TIMEOUT, []
    result = migrate(memory([{"id": 1, "hits": 2}]), keys, fails=True, no_of_retries=2)
    assert result.rows_in_doubt == sum("update" in query for query, _ in server.statements) == 1


def test_a_refused_row_stops_the_write_with_an_exact_count(server):
    keys = server.keys(SIMPLE, sparkoptions={f"{OUTPUT}concurrent.writes": 4})
    server.fault = lambda query, cells, page: b"10" in cells and invalid("Too large")
    result = migrate(numbered(100), keys, fails=True)
    assert "Too large" in result.error
    assert (result.rows, result.rows_in_doubt, len(server.rows(keys))) == (13, 0, 13)


@pytest.mark.parametrize(
    ("kind", "value", "reason"),
    [
        ("timestamp", datetime(2024, 1, 1, microsecond=1, tzinfo=UTC), '"timeprecision": "ms"'),
        ("tinyint", 128, "tinyint cannot"),
        ("float", 1 / 3, "float cannot"),
        ("varint", 1.5, "varint cannot"),
        ("decimal", float("nan"), "decimal cannot"),
        ("ascii", "é", "ascii cannot"),
        ("inet", "10.1", "inet cannot"),
        ("timeuuid", str(UUID(int=7)), "timeuuid cannot"),
        (("set", "int"), [1, 1], "nothing twice"),
        (("list", "text"), ["a", None], "holds no null"),
        (("list", "text"), [], "empty collection"),
        (("udt", {"a": "int"}), {"a": 1, "b": 2}, "cannot hold"),
    ],
)
def test_a_value_that_would_change_is_refused(server, kind, value, reason):
    keys = server.keys({"id": "int", "v": kind})
    error = migrate(memory([{"id": 1, "v": value}]), keys, fails=True).error
    assert "The column v has" in error
    assert reason in error
    assert not server.rows(keys)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([{"note": "a"}], "The rows lack id"),
        ([{"id": None}], "A row has no id"),
        ([{"id": 1, "notes": "a"}], "Did you mean note?"),
        ([{"id": 1, "note": "a"}, {"id": 1, "note": "b"}], "same"),
    ],
)
def test_rows_that_do_not_fit_the_table_are_refused(server, rows, reason):
    assert reason in migrate(memory(rows), server.keys(SIMPLE), fails=True).error


def test_a_uuid_in_upper_case_passes_verification(server):
    rows = [{"id": str(UUID(int=10)).upper()}]
    migrate(memory(rows), server.keys({"id": "uuid"}), verifymigration=True)


def test_two_spellings_of_one_key_are_noticed(server):
    rows = [{"id": spell(str(UUID(int=10)))} for spell in (str.lower, str.upper)]
    assert (
        "same primary key" in migrate(memory(rows), server.keys({"id": "uuid"}), fails=True).error
    )


def test_commands_keep_their_keyspace_and_a_failed_one_fails_the_migration(server):
    commands = [{"query": "use other;"}, {"query": "truncate t"}]
    server.fault = lambda query, cells, page: "truncate" in query and invalid("No t")
    keys = server.keys(SIMPLE, pre_migrate_commands=commands)
    assert migrate(numbered(1), keys, fails=True).error.startswith("In pre command 2")
    before = [query for query, _ in server.statements][-2]
    assert ("other" in before, server.rows(keys)) == (True, [])


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"password": "n0t-this-one"}, "is incorrect"),
        ({"table": "nope"}, "no such table"),
        ({"local_dc": "mars"}, "local_dc"),
    ],
)
def test_a_wrong_key_is_named_and_not_retried(server, keys, reason):
    result = migrate(server.keys(SIMPLE, **keys), memory([]), fails=True, no_of_retries=1)
    assert (reason in result.error, result.attempts) == (True, 1), result.error
    assert PASSWORD not in result.error


@pytest.mark.parametrize("store", ["store.pem", "store.p12"])
def test_tls_checks_the_certificate_and_its_address(store):
    with serving(mutual_tls("127.0.0.2")) as server:
        options = {f"{SSL}enabled": True}
        options |= {f"{SSL}{name}Store.path": store for name in ("trust", "key")}
        options |= {f"{SSL}{name}Store.password": STORE_PASSWORD for name in ("trust", "key")}
        keys = server.keys(SIMPLE, sparkoptions=options)
        assert "mismatch" in migrate(numbered(1), keys, fails=True).error
        migrate(numbered(1), keys := keys | {"checkhostname": False})
        options[f"{SSL}keyStore.password"] = "n0t-this-one"
        assert "Cannot open" in migrate(numbered(1), keys, fails=True).error
        Path(store).write_bytes(b"\xfe\xed\xfe\xed")
        assert "keytool" in migrate(numbered(1), keys, fails=True).error
        keys["sparkoptions"] = {f"{SSL}enabled": True}
        assert "verify failed" in migrate(numbered(1), keys, fails=True).error


def test_a_cluster_that_is_down_is_tried_again(server, monkeypatch):
    monkeypatch.setattr("graphferry.migrations.migration.FIRST_WAIT_SECONDS", 0)
    keys = server.keys(SIMPLE, cluster=f"127.0.0.1:{free_port()}")
    assert migrate(keys, memory([]), fails=True, no_of_retries=1).attempts == 2


def test_consul_keys_name_the_service():
    keys = {"platform": "cassandra", "keyspace": "k", "table": "t"}
    source = end("source", keys | {"cluster_key": "db", "consul_dc": "east"})
    assert source.hosts == (source.secret_host,) == ("db.service.east.consul",)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"sparkoptions": {f"{SSL}trustStore.path": "a.jks"}}, "a.jks is a Java key store. Give"),
        ({"savemode": "Overwrite"}, "can only upsert"),
        ({"cluster": ""}, "give cluster, or cluster_key"),
    ],
)
def test_what_cannot_be_honoured_is_refused(keys, reason):
    source = {"platform": "cassandra", "cluster": "127.0.0.1", "keyspace": "k", "table": "t"}
    with pytest.raises(ConfigError, match=reason):
        job_file.check({"migrations": [{"source": source, "destination": source | keys}]}, "job")
