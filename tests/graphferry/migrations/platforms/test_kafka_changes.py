"""Messages whose meaning a read could change. The events follow the manual of MongoDB."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

from tests.support.kafka_server import kafka  # noqa: F401
from tests.support.migrations import memory, migrate, table_of

# ruff: noqa: F811
UPDATE = {"operationType": "update", "documentKey": {"_id": "a"}, "updateDescription": {}}
DELETE = {"operationType": "delete", "documentKey": {"_id": "a"}}


def topic_of(kafka, *events):
    options = {"documentschema": "_id:string,n:int"}
    keys = kafka.keys(schemaregistries=None, kafkaconnectmongodboptions=options)
    kafka.send(keys, *map(json.dumps, events))
    return keys


@pytest.mark.parametrize(
    "events",
    [
        [UPDATE],
        [UPDATE, DELETE],
        [DELETE, UPDATE | {"fullDocument": None}],
        [UPDATE | {"fullDocument": None}, DELETE | {"documentKey": {"_id": "b"}}],
    ],
)
def test_an_update_with_no_document_does_not_pass_for_a_deletion(kafka, events):
    error = migrate(topic_of(kafka, *events), memory([]), fails=True).error
    assert "has no fullDocument" in error
    assert "change.stream.full.document to updateLookup" in error


def test_an_update_of_a_document_that_is_deleted_next_gives_no_row(kafka):
    events = UPDATE | {"fullDocument": {"n": 1}}, UPDATE | {"fullDocument": None}, DELETE
    assert table_of(topic_of(kafka, *events)).select(["offset", "key", "value"]).to_pylist() == [
        {"offset": 0, "key": "a", "value": {"_id": None, "n": 1}},
        {"offset": 2, "key": "a", "value": None},
    ]


def test_a_dropped_collection_is_not_passed_over(kafka):
    keys = topic_of(kafka, DELETE, {"operationType": "drop"})
    assert "offset 1 of partition 0 is a drop" in migrate(keys, memory([]), fails=True).error


def test_a_long_is_not_rounded_by_a_later_version_that_makes_it_a_double(kafka):
    def schema(kind):
        return {"type": "record", "name": "R", "fields": [{"name": "n", "type": ["null", kind]}]}

    keys, client = kafka.keys(), SchemaRegistryClient({"url": kafka.registry.url})
    naming = {"subject.name.strategy": lambda context, _: f"{context.topic}-value"}
    encode = AvroSerializer(client, json.dumps(schema("long")), conf=naming)
    context = SerializationContext(keys["topic"], "value")
    kafka.send(keys, encode({"n": 2**60}, context))
    kafka.registry.register(f"{keys['topic']}-value", schema("double"))
    assert table_of(keys)["value"].to_pylist() == [{"n": 2**60}]

    kafka.send(keys, encode({"n": 2**60 + 1}, context))
    assert "has a long in n that" in migrate(keys, memory([]), fails=True).error
    assert table_of(keys | {"valueschemaversion": "1"})["value"][1].as_py() == {"n": 2**60 + 1}
