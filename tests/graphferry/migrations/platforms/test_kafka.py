import json
import socket
from contextlib import suppress
from datetime import UTC, datetime
from threading import Thread

import pyarrow as pa
import pytest
from confluent_kafka import Producer, TopicPartition, murmur2
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext

from graph_core import secrets
from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.job import job_file
from graphferry.migrations.rows import LocalRows
from tests.support.certificates import STORE_PASSWORD, mutual_tls
from tests.support.kafka_server import kafka, serving_registry  # noqa: F401
from tests.support.migrations import AWKWARD, NESTED, end, memory, migrate, spread_write, table_of
from tests.support.servers import free_port

TEXT = {"keyformat": "string", "valueformat": "string", "schemaregistries": None}
IMPATIENT = {"kafka.request.timeout.ms": 500}


@pytest.fixture
def broker(kafka):  # noqa: F811
    return kafka


def record(name="R", **fields):
    members = [{"name": n, **(f if "default" in f else {"type": f})} for n, f in fields.items()]
    return {"type": "record", "name": name, "fields": members}


def confluents(broker, keys, schema=None, side="value"):
    """Confluent's own serialiser, or without a schema its deserialiser."""
    client = SchemaRegistryClient({"url": broker.registry.url})
    naming = {"subject.name.strategy": lambda context, _: f"{context.topic}-{context.field}"}
    if schema:
        coder = AvroSerializer(client, json.dumps(schema), conf=naming)
    else:
        coder = AvroDeserializer(client, conf=naming)
    return lambda given: coder(given, SerializationContext(keys["topic"], side))


def values_of(keys):
    return table_of(keys)["value"].to_pylist()


@pytest.mark.parametrize("table", [AWKWARD, NESTED])
def test_awkward_and_nested_values_survive(broker, table):
    first, second = broker.keys(), broker.keys(keyfield="id")
    assert migrate(memory(table), first, verifymigration=True).rows == len(table)
    spread_write(second, table)
    for keys in (first, second):
        assert sorted(values_of(keys), key=lambda row: row["id"]) == table.to_pylist()


def test_confluent_reads_what_we_write_in_the_partition_that_java_would_pick(broker):
    keys = broker.keys(keyfield="id", headerfield="about")
    rows = [{"id": f"k{n}", "value": {"n": n}, "about": {"n": n, "raw": b"\xff"}} for n in range(8)]
    rows[7]["value"] = None
    for _ in range(2):
        migrate(memory(rows), keys, verifymigration=True)
    key, value = confluents(broker, keys, side="key"), confluents(broker, keys)
    messages = broker.messages(keys)
    assert sorted(((key(m.key()), value(m.value()), m.headers()) for m in messages), key=str) == [
        (row["id"], row["value"], [("n", str(n).encode()), ("raw", b"\xff")])
        for n, row in enumerate(rows)
        for _ in range(2)
    ]
    assert all(m.partition() == murmur2(m.key(), 4) for m in messages)


def test_top_level_bytes_have_no_length_as_with_confluent(broker):
    migrate(memory([{"value": b"ab"}]), keys := broker.keys(), verifymigration=True)
    assert confluents(broker, keys)(broker.messages(keys)[0].value()) == b"ab"


def test_fields_of_every_version_survive(broker):
    keys, place = broker.keys(), record("Place", city="string")
    old = record(id="int", gone="string", at=place)
    new = record(id="long", tier={"type": "string", "default": "free"}, late="int", home=place)
    broker.send(keys, confluents(broker, keys, old)({"id": 1, "gone": "a", "at": {"city": "x"}}))
    datum = {"id": 2**40, "tier": "paid", "late": 3, "home": {"city": "y"}}
    broker.send(keys, confluents(broker, keys, new)(datum))
    assert values_of(keys) == [
        {"id": 1, "tier": "free", "late": None, "home": None, "gone": "a", "at": {"city": "x"}},
        datum | {"gone": None, "at": None},
    ]


def test_a_column_of_json_is_verified(broker):
    table = pa.table({"json": pa.array(['{"a":1}', None], values.JSON)})
    assert migrate(memory(table), broker.keys(), verifymigration=True).verification == "passed"


def test_defaults_that_a_schema_adds_are_no_difference(broker):
    keys, schema = broker.keys(), record(id="long", tier={"type": "string", "default": "free"})
    broker.registry.register(f"{keys['topic']}-value", schema)
    migrate(memory([{"value": {"id": 1}}, {"value": None}]), keys, verifymigration=True)
    assert {"id": 1, "tier": "free"} in values_of(keys)


@pytest.mark.parametrize(
    ("value", "given", "needed"), [(1, "binary", "string"), (b"", "string", "binary")]
)
def test_only_bytes_are_binary(broker, value, given, needed):
    error = migrate(memory([{"value": value}]), broker.keys(valueformat=given), fails=True).error
    assert f"needs valueformat {needed}" in error


@pytest.mark.outside
def test_sql_reaches_into_values(broker):
    migrate(memory([{"id": 1, "pet": "cat"}]), keys := broker.keys(keyfield="id", alias="k"))
    found = table_of(keys, sql={"query": "select key, value.pet as pet, offset from k"})
    assert found.to_pylist() == [{"key": 1, "pet": "cat", "offset": 0}]


def test_a_version_picks_the_schema_to_write_and_the_fields_to_read(broker):
    keys = broker.keys()
    for schema in (record(id="long"), record(id="long", n={"type": "int", "default": 0})):
        broker.registry.register(f"{keys['topic']}-value", schema)
    rows, first = memory([{"id": 1, "n": 2}]), keys | {"valueschemaversion": "1"}
    assert "no field for the column n" in migrate(rows, first, fails=True).error
    assert "404" in migrate(rows, keys | {"valueschemaversion": 3}, fails=True).error
    migrate(rows, keys)
    assert (values_of(keys), values_of(first)) == ([{"id": 1, "n": 2}], [{"id": 1}])


@pytest.mark.parametrize("prefix", ["", "Topic"])
def test_record_strategies_name_the_subject(broker, prefix):
    names = {"valuesubjectrecordname": "Pet", "valuesubjectrecordnamespace": "org.zoo"}
    keys = broker.keys(valuesubjectnamingstrategy=f"{prefix}RecordNameStrategy", **names)
    migrate(memory([{"id": 1}]), keys, verifymigration=True)
    assert f"{keys['topic']}-" * bool(prefix) + "org.zoo.Pet" in broker.registry.subjects


def test_strings_need_no_registry_and_a_read_commits_nothing(broker):
    keys = broker.keys(**TEXT, sparkoptions={"includeHeaders": "true"})
    broker.send(keys, "", None, key="k", partition=2, timestamp=1500, headers=[("h", b"1")])
    common = {"key": "k", "topic": keys["topic"], "partition": 2}
    common["timestamp"] = datetime(1970, 1, 1, 0, 0, 1, 500000, UTC)
    common["headers"] = [{"key": "h", "value": b"1"}]
    assert table_of(keys).to_pylist() == [
        common | {"value": "", "offset": 0},
        common | {"value": None, "offset": 1},
    ]
    consumer = broker.consumer()
    assert consumer.committed([TopicPartition(keys["topic"], 2)], 10)[0].offset < 0
    consumer.close()
    copy = broker.keys(**TEXT, keyField="key", headerfield="headers")
    assert "place for topic, partition, offset, timestamp" in migrate(keys, copy, fails=True).error
    migrate(keys, copy, mappings=["key", "value", "headers"], verifymigration=True)
    assert [message.value() for message in broker.messages(copy)] == [b"", None]


def test_offsets_bound_the_read_and_are_fixed_by_the_scan(broker):
    broker.send(keys := broker.keys(**TEXT), *"abcd")
    scan = end("source", keys).scan()
    broker.send(keys, "e")
    assert sum(map(len, LocalRows(scan).batches())) == 4

    def between(start, stop):
        starts = {keys["topic"]: {"0": start, "1": -2, "2": -2, "3": -2}}
        ends = json.dumps({keys["topic"]: {"0": stop, "1": -1, "2": -1, "3": -1}})
        return keys | {"sparkoptions": {"startingOffsets": starts, "endingoffsets": ends}}

    assert values_of(between(1, 3)) == ["b", "c"]
    assert values_of(between(-2, -1)) == list("abcde")
    assert "not those from 1 up to 9" in migrate(between(1, 9), memory([]), fails=True).error
    keys["sparkoptions"] = {"startingOffsets": {keys["topic"]: {"0": 1}}}
    assert "name every partition" in migrate(keys, memory([]), fails=True).error


def test_a_missing_topic_is_an_error(broker):
    assert "no such topic" in migrate(broker.keys(**TEXT), memory([]), fails=True).error


def test_offsets_that_expire_are_an_error(broker):
    broker.send(keys := broker.keys(**TEXT), "first")
    scan = end("source", keys).scan()
    broker.send(keys, *["x" * 900_000] * 8)  # The mock keeps 5 MB of each partition.
    with pytest.raises(GraphferryError, match="out of range"):
        list(LocalRows(scan).batches())
    keys["sparkoptions"] = {"startingOffsets": {keys["topic"]: dict.fromkeys("0123", 0)}}
    assert "not those from 0" in migrate(keys, memory([]), fails=True).error


def test_a_transaction_at_the_end_does_not_hang_the_read(broker):
    keys = broker.keys(**TEXT, sparkoptions={"kafkaConsumer.pollTimeoutMs": 10_000})
    producer = Producer({"bootstrap.servers": broker.address, "transactional.id": "a"})
    producer.init_transactions(10)
    producer.begin_transaction()
    producer.produce(keys["topic"], "a", partition=0)
    producer.commit_transaction(10)
    assert end("source", keys).watermarks()[0] == (0, 2)  # The second offset is the marker's.
    assert values_of(keys) == ["a"]


def test_a_message_that_cannot_be_decoded_is_named(broker):
    keys, other = broker.keys(), broker.keys()
    good = confluents(broker, keys, record(id="int"))({"id": 1})
    foreign = confluents(broker, other, record(id="int", more="int"))({"id": 1, "more": 2})
    cases = {b"plain": "not Confluent's", good + b"!": "not match", good[:5]: "not match"}
    for number, (data, reason) in enumerate((cases | {foreign: "not in the subject"}).items()):
        broker.send(keys, data, partition=number)
        with pytest.raises(GraphferryError, match=f"offset 0 of partition {number} .*{reason}"):
            list(end("source", keys).scan().partitions[number]())


def test_mongodb_change_events_are_unwrapped(broker):
    fields = {"documentschema": "_id:string,pet:struct<age:int>"}
    keys = broker.keys(schemaregistries=None, kafkaconnectmongodboptions=fields)
    at = {"clusterTime": {"$timestamp": {"t": 60, "i": 1}}}
    document = {"_id": "a", "pet": {"age": 3, "other": 1}}
    events = [
        {"operationType": "insert", "fullDocument": document, **at},
        {"operationType": "delete", "documentKey": {"_id": "a"}, **at},
    ]
    broker.send(keys, *(json.dumps({"schema": {}, "payload": json.dumps(e)}) for e in events))
    common = {"key": "a", "timestamp": datetime(1970, 1, 1, 0, 1, tzinfo=UTC)}
    assert table_of(keys).select(["key", "timestamp", "value"]).to_pylist() == [
        common | {"value": {"_id": "a", "pet": {"age": 3}}},
        common | {"value": None},
    ]


def test_a_failed_write_counts_what_was_confirmed(broker):
    keys = broker.keys(**TEXT)
    result = migrate(memory([{"value": "a"}], then_raise=OSError("gone")), keys, fails=True)
    assert (result.rows, result.rows_in_doubt) == (1, 0)
    result = migrate(memory([{"value": "b"}, {"value": "x" * 2**21}]), keys, fails=True)
    assert ("too large" in result.error, result.rows, result.rows_in_doubt) == (True, 1, 0)
    assert len(broker.messages(keys)) == 2


def test_an_unconfirmed_message_is_in_doubt(broker):
    keys = broker.keys(**TEXT, sparkoptions={"kafka.delivery.timeout.ms": 300})
    load = end("destination", keys).load(pa.schema([("value", pa.string())]), is_distributed=False)
    load._config = load._config.model_copy(
        update={"bootstrapservers": [f"127.0.0.1:{free_port()}"]}
    )
    with pytest.raises(GraphferryError, match=r"timed out.*refused"):
        load.write([pa.record_batch({"value": ["a"]})])
    assert (load.stored, load.in_doubt) == (0, 1)


def test_the_registry_gets_its_login_and_certificate_and_may_have_a_spare(broker):
    stores = {"keystorepath": "store.p12", "keystorepassword": STORE_PASSWORD}
    with serving_registry("me:pass/word", mutual_tls()) as registry:
        url = registry.url.replace("//", "//me:pass%2Fword@")
        keys = broker.keys(schemaregistries=f"http://127.0.0.1:{free_port()},{url}", **stores)
        keys["sparkoptions"] = {"kafka.security.protocol": "PLAINTEXT"}
        assert "verify failed" in migrate(memory([{"id": 1}]), keys, fails=True).error
        migrate(memory([{"id": 1}]), keys := keys | {"truststorepath": "store.pem"})
        keys["schemaregistries"] = registry.url
        assert "401" in migrate(keys, memory([]), fails=True).error
        keys["sparkoptions"]["basic.auth.user.info"] = "me:pass/word"
        assert values_of(keys) == [{"id": 1}]


@pytest.mark.parametrize("is_trusted", [True, False])
def test_brokers_are_checked_and_shown_our_certificate(broker, capfd, is_trusted):
    tls, shown = mutual_tls(), []

    def greet():
        with suppress(OSError), tls.wrap_socket(listener.accept()[0], True) as link:
            shown.append(link.getpeercert()["subject"])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=greet, daemon=True).start()
        keys = broker.keys(**TEXT, bootstrapservers=f"127.0.0.1:{listener.getsockname()[1]}")
        keys |= {"keystorepath": "store.pem", "keypassword": STORE_PASSWORD}
        keys |= {"truststorepath": "store.p12" * is_trusted, "truststorepassword": STORE_PASSWORD}
        error = migrate(keys | {"sparkoptions": IMPATIENT}, memory([]), fails=True).error
    assert (bool(shown), "verify failed" in error) == (is_trusted, not is_trusted), error
    assert not capfd.readouterr().err


def test_a_jaas_line_becomes_a_hidden_login_over_tls(broker):
    line = r'x.ScramLoginModule required username=me password="se\"cr;et";'
    options = {"kafka.sasl.jaas.config": line, "kafka.sasl.mechanism": "SCRAM-SHA-512"}
    source = end("source", broker.keys(sparkoptions=options))
    wanted = {"security.protocol": "SASL_SSL", "sasl.username": "me", "sasl.password": 'se"cr;et'}
    assert wanted.items() < source.security().items()
    assert secrets.scrub('se"cr;et') == secrets.HIDDEN
    with source.consumer():  # librdkafka refuses settings that it does not know.
        pass


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"isstream": "true"}, "isstream is not supported: a run .* does not stream. Schedule it"),
        ({"truststorepath": "a.jks"}, "keytool -importkeystore -srckeystore a.jks"),
        ({"schemaregistries": ""}, "give schemaregistries, or set keyformat"),
        ({"keysubjectnamingstrategy": "RecordNameStrategy"}, "needs keysubjectrecordname"),
        ({"sparkoptions": {"failOnDataLoss": "false"}}, "always an error"),
    ],
)
def test_what_cannot_be_honoured_is_refused(broker, keys, reason):
    unset = broker.keys(schemaregistries="${UNSET}", sparkoptions={"startingOffsets": "${UNSET}"})
    with pytest.raises(ConfigError, match=reason) as caught:
        job_file.check({"migrations": [{"source": broker.keys(**keys), "destination": unset}]}, "j")
    assert "destination" not in str(caught.value)
