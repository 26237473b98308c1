import json
import random
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import bson
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from bson import Binary, Code, DatetimeMS, Decimal128, Int64, MinKey, ObjectId, Regex, Timestamp
from bson.raw_bson import RawBSONDocument
from pymongo.collection import Collection

from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.job import job_file
from graphferry.migrations.platforms.mongodb import collection, extended_json, reading
from tests.support import servers
from tests.support.migrations import (
    AWKWARD,
    NESTED,
    as_role,
    assert_holds,
    end,
    memory,
    migrate,
    round_trip,
    spread_write,
    table_of,
)
from tests.support.mongodb_server import mongodb  # noqa: F401

# ruff: noqa: F811
outside = pytest.mark.outside
KEYS = {"platform": "mongodb", "cluster": "a", "database": "d", "collection": "c"}
OID, WHEN = ObjectId("65f1a2b3c4d5e6f708192a3b"), datetime(2024, 1, 2, 3, 4, 5, 29_000, UTC)
ROWS = AWKWARD
for name in ("at", "local"):
    cut = pc.floor_temporal(ROWS[name], unit="millisecond")
    ROWS = ROWS.set_column(ROWS.schema.get_field_index(name), name, cut)
TYPED = {
    "_id": OID,
    "small": 1,
    "long": Int64(2),
    "double": 1.0,
    "decimal": Decimal128("1.50"),
    "at": WHEN,
    "uuid": Binary(bytes(16), 4),
    "own": Binary(b"x", 200),
    "inner": {"ids": [OID], "n": Int64(1)},
}
EXOTIC = TYPED | {
    "far": DatetimeMS(2**60),
    "rest": [Regex("a", "i"), Timestamp(1, 2), MinKey(), Code("f"), float("inf"), None, {}],
}


def check(keys, **job):
    ends = {role: as_role(role, keys) for role in ("source", "destination")}
    return job_file.check(job | {"migrations": [ends]}, "job")


def stored(mongodb, keys):
    return list(mongodb.collection(keys).find().sort("_id"))


def raw(mongodb, keys):
    return b"".join(mongodb.collection(keys).find_raw_batches().sort("_id"))


def leftovers(mongodb, keys):
    return set(mongodb.client[keys["database"]].list_collection_names()) - {keys["collection"]}


def alone(mongodb, **more):
    keys = mongodb.keys(**more)
    return keys | {"database": keys["collection"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "{a: 'it\\'s \"x\": y', $b.c : [1, 1.5, true]}",
            {"a": 'it\'s "x": y', "$b.c": [1, 1.5, True]},
        ),
        ('{a: "{b: ObjectId(1)} /x/"}', {"a": "{b: ObjectId(1)} /x/"}),
        (f"{{a: ObjectId('{OID}'), b: NumberLong(5)}}", {"a": OID, "b": 5}),
        ('{a: ISODate("2024-01-02T03:04:05.029Z")}', {"a": WHEN}),
        ("{a: new Date(1704164645029), b: /^x\\/y/i}", {"a": WHEN, "b": Regex("^x\\/y", "i")}),
        ('{"a": {"$regex": "x", "$ne": "xy"}}', {"a": {"$regex": "x", "$ne": "xy"}}),
        ("[0.12345678901234567890123]", [Decimal128("0.12345678901234567890123")]),
    ],
)
def test_the_shells_json_is_read(text, expected):
    assert extended_json.parse(text) == expected


@pytest.mark.parametrize("text", ['{"$date": "2024-01-02T03:04:05.0291Z"}', '{"$oid": "secret"}'])
def test_json_that_bson_cannot_hold_is_refused_unquoted(text):
    with pytest.raises(ValueError, match=r"^A value is malformed"):
        extended_json.parse(text)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"cluster": "mongodb://me:secret@a"}, "not a URL"),
        ({"pre_migrate_command": "db.c.drop()"}, "in a command, expected JSON"),
        ({"sparkoptions": {"pipeline": "[{$out: 'x'}]"}}, "would write more than once"),
        ({"sparkoptions": {"spark.mongodb.input.uri": "x"}}, "give cluster"),
        ({"sparkoptions": {"writeConcern.w": 0}}, "writeConcern.w"),
        ({"sparkoptions": {"pipelin": "[]"}}, "Did you mean pipeline"),
    ],
)
def test_a_check_names_what_is_wrong(keys, reason):
    with pytest.raises(ConfigError, match=reason):
        check(KEYS | keys)


def test_a_check_takes_datapulls_keys():
    options = {"replaceDocument": True, "readPreference.name": "Primary", "pipeline": "${UNSET}"}
    options["spark.mongodb.input.partitionerOptions.partitionSizeMB"] = 64
    more = {"samplesize": "10", "overrideconnector": True, "maxBatchSize": "1", "replicaset": "r"}
    more |= {"cluster": "b:1, a", "post_migrate_command": "{delete: ObjectId('${UNSET}')}"}
    (migration,) = check(KEYS | more | {"sparkoptions": options}).migrations
    assert migration.source.location == migration.destination.location == "a:27017,b:1/d.c"


def test_documents_from_text_cannot_be_verified():
    with pytest.raises(ConfigError, match="cannot read mongodb back"):
        check(KEYS | {"documentfromjsonfield": True}, verifymigration=True)


@outside
def test_awkward_values_survive(mongodb):
    keys = mongodb.keys()
    round_trip(keys, table=ROWS, keeps_types=("big", "ratio", "flag", "text", "bytes", "at"))
    round_trip(mongodb.keys(), table=NESTED, keeps_types=("tags",))
    first = mongodb.collection(keys).find_one({"id": 1})
    assert first["money"] == Decimal128("1234567890123456789012.0123456789")
    assert first["day"] == datetime(1000, 1, 1, tzinfo=UTC)
    assert "Odd name" not in first


@outside
def test_arrows_other_types_survive(mongodb):
    table = pa.table(
        {
            "id": pa.array([1, 2], pa.int8()),
            "unsigned": pa.array([2**64 - 1, 1], pa.uint64()),
            "single": pa.array([0.1, float("inf")], pa.float32()),
            "word": pa.array(["a", None]).dictionary_encode(),
            "clock": [time(1, 2, 3, 4), None],
            "span": [timedelta(1, 2, 3), None],
            "uuid": pa.array([UUID(int=5).bytes, None], pa.uuid()),
            "map": pa.array([[("a.b", 1), ("c", None)], []], pa.map_(pa.string(), pa.int64())),
            "json": pa.array(['{"$oid":[1,0.12345678901234567890123]}', "7"], values.JSON),
            "nothing": pa.nulls(2),
        }
    )
    keys = mongodb.keys()
    assert migrate(memory(table), keys, verifymigration=True).verification == "passed"
    first = mongodb.collection(keys).find_one({"id": 1})
    assert (first["single"], first["unsigned"]) == (0.1, Decimal128(str(2**64 - 1)))
    assert first["json"] == {"$oid": [1, Decimal128("0.12345678901234567890123")]}


@outside
@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (AWKWARD, "The column at has a time that is finer"),
        ([{"n": [Decimal("1" * 35)]}], "The column n has a value that BSON cannot hold"),
        ([{"_id": 1}, {"_id": None}], "The column _id has a null"),
        ([{"_id": 1, "n": 1}, {"_id": 1, "n": 2}], "Two rows have the same _id"),
    ],
)
def test_what_would_be_lost_is_refused_by_name(mongodb, table, reason):
    keys = mongodb.keys()
    assert reason in migrate(memory(table), keys, fails=True).error
    assert stored(mongodb, keys) == []


@outside
def test_the_way_out_that_a_fine_time_is_given_works(mongodb):
    keys = mongodb.keys()
    assert '"timeprecision": "ms"' in migrate(memory(AWKWARD), keys, fails=True).error
    migrate(memory(AWKWARD, timeprecision="ms"), keys, verifymigration=True)
    assert_holds(keys, ROWS)


@outside
def test_columns_come_from_all_documents(mongodb):
    documents = [{"_id": n, "mixed": n, "number": n, "wide": 0.5} for n in range(1500)]
    late = {"mixed": OID, "number": Decimal128("0.25"), "wide": 2**53 + 1, "late": [WHEN]}
    table = table_of(mongodb.holding([*documents, {"_id": 1500} | late], samplesize=10))
    assert table.slice(1500).to_pylist() == [
        {
            "_id": 1500,
            "mixed": f'{{"$oid":"{OID}"}}',
            "number": Decimal("0.25"),
            "wide": "9007199254740993",
            "late": [WHEN],
        }
    ]


@outside
def test_types_come_back_through_columns(mongodb):
    source, keys = mongodb.holding([EXOTIC]), mongodb.keys()
    migrate(source, keys, mappings=list(EXOTIC), verifymigration=True)
    assert raw(mongodb, keys) == raw(mongodb, source)


MIXED = [
    {"_id": 1, "m": Int64(5), "in": [{"m": "5"}], "o": {"oid": str(OID)}},
    {"_id": 2, "m": Decimal128("1.10"), "in": [{"m": OID}]},
    {"_id": 3, "m": "5", "in": [{"m": {"$oid": str(OID)}}, {"m": WHEN}]},
]


@outside
@pytest.mark.parametrize("savemode", ["Append", "Overwrite"])
def test_mappings_keep_nulls_and_every_kind_of_number(mongodb, savemode):
    documents = [*MIXED, {"_id": 4, "m": None, "in": {"m": None}, "n": 1}, {"_id": 5, "n": 0.5}]
    source, keys = mongodb.holding(documents), mongodb.keys(savemode=savemode)
    migrate(source, keys, mappings=["_id", "m", "in", "o", "n"], verifymigration=True)
    assert raw(mongodb, keys) == raw(mongodb, source)


@outside
def test_a_field_of_mixed_types_passes_through_sql_and_can_be_read_there(mongodb):
    source, keys = mongodb.holding(MIXED, alias="t"), mongodb.keys()
    migrate(source, keys, sql={"query": "select * from t"}, verifymigration=True)
    assert raw(mongodb, keys) == raw(mongodb, source)
    migrate(source, keys, sql={"query": "select _id, m.json as text from t"})
    assert [document["text"] for document in stored(mongodb, keys)] == ["5", "1.10", '"5"']


@outside
def test_a_null_field_does_not_go_missing_in_sql_unless_the_job_says_so(mongodb):
    document = {"_id": 1, "a": None, "b": [{"c": None}], "d": [1, None]}
    source, keys = mongodb.holding([document], alias="t"), mongodb.keys()
    for name in "ab":
        error = migrate(source, keys, sql={"query": f"select {name} from t"}, fails=True).error
        assert f"The column {name} has null fields" in error
    migrate(source, mongodb.keys(), sql={"query": "select d from t"})
    for ignores, wanted in ((False, document), (True, {"_id": 1, "b": [{}], "d": [1, None]})):
        told = keys | {"sparkoptions": {"ignoreNullValues": ignores}}
        migrate(source, told, sql={"query": "select * from t"}, verifymigration=True)
        assert stored(mongodb, keys) == [wanted]


@outside
@pytest.mark.parametrize(
    ("ids", "fails"), [([3, 4, 5], False), ([3, 4, 5, 6], True), ([1, 3], False), ([1, 3, 4], True)]
)
def test_a_capped_collection_may_drop_only_older_documents(mongodb, ids, fails):
    keys = mongodb.keys()
    database = mongodb.client[keys["database"]]
    database.create_collection(keys["collection"], capped=True, size=4096, max=3)
    migrate(memory([{"_id": 1}, {"_id": 2}]), keys)
    result = migrate(memory([{"_id": one} for one in ids]), keys, fails=fails)
    is_whole = set(ids) <= {document["_id"] for document in stored(mongodb, keys)}
    assert (is_whole, "collection is capped" in (result.error or "")) == (not fails, fails)


@outside
def test_jsons_null_is_a_value(mongodb):
    table = pa.table({"_id": [1, 2], "j": pa.array(["null", None], values.JSON)})
    migrate(memory(table), keys := mongodb.keys(), verifymigration=True)
    assert stored(mongodb, keys) == [{"_id": 1, "j": None}, {"_id": 2}]


@outside
@pytest.mark.parametrize("replaces", [True, False])
def test_ids_that_a_collation_equates_do_not_merge(mongodb, replaces):
    keys = mongodb.keys(replacedocuments=replaces)
    collation = {"locale": "en", "strength": 2}
    mongodb.client[keys["database"]].create_collection(keys["collection"], collation=collation)
    rows = [{"_id": "a", "n": 1}, {"_id": "A", "n": 2}]
    assert "'_id'" in migrate(memory(rows), keys, fails=True).error
    assert stored(mongodb, keys) == rows[:1]


@outside
def test_overwrite_does_not_drop_search_indexes(mongodb, monkeypatch):
    keys = mongodb.holding([{"_id": 1}], savemode="Overwrite")
    monkeypatch.setattr(Collection, "list_search_indexes", lambda _: iter([{"name": "default"}]))
    assert "search indexes" in migrate(memory([{"_id": 2}]), keys, fails=True).error
    assert stored(mongodb, keys) == [{"_id": 1}]


@outside
def test_types_come_back_through_sql(mongodb):
    source, keys = mongodb.holding([TYPED], alias="t"), mongodb.keys()
    query = f"select *, _id.oid as hex, uuidToBinary('{UUID(int=7)}') as made from t"
    migrate(source, keys, sql={"query": query}, verifymigration=True)
    added = {"hex": str(OID), "made": Binary(UUID(int=7).bytes, 4)}
    assert raw(mongodb, keys) == bson.encode(TYPED | added)


@outside
@pytest.mark.parametrize("savemode", ["Append", "Overwrite"])
def test_a_collection_is_copied_byte_for_byte(mongodb, savemode):
    symbol = bson.encode({"_id": 1, "old": "x", "z": None}).replace(b"\x02old", b"\x0eold")
    source = mongodb.holding([EXOTIC, RawBSONDocument(symbol), {"_id": None}, {"_id": {"a": 1}}])
    keys = mongodb.holding([{"_id": 1, "stale": True}], savemode=savemode)
    assert migrate(source, keys, verifymigration=True).rows == 4
    assert raw(mongodb, keys) == raw(mongodb, source)
    assert symbol in raw(mongodb, keys)


@outside
def test_whole_documents_travel_as_text(mongodb):
    source, keys = mongodb.holding([EXOTIC], overrideconnector=True), mongodb.keys()
    table = table_of(source)
    assert json.loads(table["jsonfield"][0].as_py())["long"] == {"$numberLong": "2"}
    migrate(memory(table), keys | {"documentfromjsonfield": True})
    assert raw(mongodb, keys) == raw(mongodb, source)


@outside
@pytest.mark.parametrize(
    ("texts", "reason"),
    [
        (["[1]"], "The column j has a value that is not a document"),
        (["{_id: 1}", "{_id: NumberDecimal('1.0')}"], "Two rows have the same _id"),
        (["{t: {$timestamp: {t: 0, i: 0}}}"], "The field t has an empty Timestamp"),
        (["{_id: {$gt: 0}}"], "$gt"),
    ],
)
def test_bad_documents_are_refused(mongodb, texts, reason):
    keys = mongodb.holding([{"_id": 5}], documentfromjsonfield=True, jsonfield="j")
    assert reason in migrate(memory(pa.table({"j": texts})), keys, fails=True).error
    assert stored(mongodb, keys) == [{"_id": 5}]


@outside
@pytest.mark.parametrize(("replaces", "kept"), [(True, {}), (False, {"old": 1, "blank": 1})])
def test_a_row_replaces_or_updates_its_document(mongodb, replaces, kept):
    keys = mongodb.holding([{"_id": 1, "old": 1, "blank": 1}], replacedocuments=replaces)
    migrate(memory([{"_id": 1, "n": 2, "blank": None}, {"_id": 2}]), keys)
    assert stored(mongodb, keys) == [{"_id": 1, "n": 2} | kept, {"_id": 2}]


@outside
def test_a_pipeline_is_read_in_place_of_the_collection(mongodb):
    options = {"pipeline": "[{$match: {n: {$gt: 1}}}, {$project: {_id: 0}}]"}
    source, keys = mongodb.holding([{"n": 1}, {"n": 2}], sparkoptions=options), mongodb.keys()
    assert table_of(source).to_pylist() == [{"n": 2}]
    assert migrate(source, keys, verifymigration=True).rows == 1
    unwound = {"pipeline": [{"$set": {"n": [1, 2]}}, {"$unwind": "$n"}]}
    assert "same _id" in migrate(source | {"sparkoptions": unwound}, keys, fails=True).error


@outside
def test_partitions_lose_no_type_of_id(mongodb, monkeypatch):
    monkeypatch.setattr(reading, "PARTITION_ROWS", 30)
    makers = (int, str, lambda n: n + 0.5, lambda n: {"k": n}, lambda _: ObjectId(), DatetimeMS)
    ids = [None, True, MinKey(), *(make(n) for make in makers for n in range(50))]
    documents = [{"_id": one, "id": n} for n, one in enumerate(ids)]
    random.Random(1).shuffle(documents)
    source = mongodb.holding(documents)
    assert len(end("source", source).scan().partitions) > 5
    assert_holds(source, pa.table({"id": range(len(ids))}))


@outside
def test_overwrite_keeps_indexes_and_rules_and_survives_failures(mongodb):
    keys = alone(mongodb, savemode="Overwrite")
    rules = {"validator": {"n": {"$gte": 0}}, "collation": {"locale": "en", "strength": 2}}
    old = mongodb.client[keys["database"]].create_collection(keys["collection"], **rules)
    old.create_index("n", unique=True, collation={"locale": "simple"})
    old.insert_one({"_id": 0, "n": 0})
    before = old.index_information(), old.options()
    failing = {
        "broke": memory([{"n": 1}], then_raise=GraphferryError("It broke.")),
        "failed validation": memory([{"n": 1}, {"n": -1}]),
        "duplicate key": memory([{"n": 4242424242}, {"n": 4242424242}]),
    }
    for reason, source in failing.items():
        error = migrate(source, keys, fails=True).error
        assert (reason in error, "No rows were" in error, "4242424242" in error) == (1, 1, 0), error
    assert stored(mongodb, keys) == [{"_id": 0, "n": 0}]
    migrate(memory([{"_id": 1, "n": 1}]), keys, verifymigration=True)
    assert stored(mongodb, keys) == [{"_id": 1, "n": 1}]
    assert (old.index_information(), old.options()) == before
    assert leftovers(mongodb, keys) == set()


@outside
def test_a_collection_that_exists_can_be_left_alone(mongodb):
    keys = mongodb.keys(savemode="ErrorIfExists")
    migrate(memory([{"_id": 1}]), keys)
    assert "The collection exists" in migrate(memory([{"_id": 2}]), keys, fails=True).error
    migrate(memory([{"_id": 2}]), keys | {"savemode": "Ignore"})
    assert stored(mongodb, keys) == [{"_id": 1}]


@outside
@pytest.mark.parametrize(("ordered", "count"), [(False, 3), (True, 2)])
def test_a_failed_append_says_what_was_written(mongodb, ordered, count):
    keys = mongodb.keys(maxBatchSize=2, orderedrecords=ordered)
    mongodb.collection(keys).create_index("n", unique=True)
    result = migrate(memory(pa.table({"n": [1, 2, 1, 3, 4]})), keys, fails=True)
    assert (result.rows, result.rows_in_doubt, len(stored(mongodb, keys))) == (count, 0, count)


@outside
@pytest.mark.parametrize(
    ("savemode", "has_ids"), [("Append", True), ("Append", False), ("Overwrite", False)]
)
def test_a_spread_load_writes_each_row_once(mongodb, savemode, has_ids):
    keys = alone(mongodb, savemode=savemode)
    spread_write(keys, ROWS.append_column("_id", ROWS["id"]) if has_ids else ROWS)
    assert_holds(keys, ROWS)
    assert leftovers(mongodb, keys) == set()


@outside
def test_commands_run_and_a_refused_write_fails_them(mongodb):
    keys = mongodb.holding([{"_id": 1, "user": "a"}, {"_id": 2}])
    name = keys["collection"]
    keys["pre_migrate_command"] = f"{{delete: '{name}', deletes: [{{q: {{user: 'a'}}, limit: 1}}]}}"
    keys["post_migrate_commands"] = [{"query": f'{{insert: "{name}", documents: [{{_id: 2}}]}}'}]
    error = migrate(memory([{"_id": 3}]), keys, fails=True).error
    assert error.startswith("In post command 1")
    assert "duplicate key" in error
    assert stored(mongodb, keys) == [{"_id": 2}, {"_id": 3}]


@outside
def test_faults_of_the_connection_are_named(mongodb, monkeypatch):
    def error(**more):
        return migrate(mongodb.keys(**more), memory(), fails=True).error

    assert "no such collection" in error()
    assert "Authentication failed" in error(password="not the password")
    assert "requires authentication" in error(authenticationenabled=False)
    monkeypatch.setattr(collection, "CONNECT_SECONDS", 0.5)
    assert "Connection refused" in error(cluster=f"127.0.0.1:{servers.free_port()}")
    assert "SSL handshake failed" in error(sslenabled=True)
