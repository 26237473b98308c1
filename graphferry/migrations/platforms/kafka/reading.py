"""Reads a Kafka topic, between offsets that are fixed before the first message is read."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from time import monotonic
from typing import Any

import pyarrow as pa
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from graph_core.errors import GraphferryError
from graphferry.migrations import platform_api
from graphferry.migrations.arrow.batching import grouped
from graphferry.migrations.platform_api import Batches, RetryableError, Scan, Source
from graphferry.migrations.platforms.kafka import change_events
from graphferry.migrations.platforms.kafka.serialization import Decoder
from graphferry.migrations.platforms.kafka.topic import Side, Topic, Watermarks

HEADERS = pa.list_(pa.struct([("key", pa.string()), ("value", pa.binary())]))
_PLACE = {
    "topic": pa.string(),
    "partition": pa.int32(),
    "offset": pa.int64(),
    "timestamp": pa.timestamp("us", "UTC"),
}
_EARLIEST, _LATEST = -2, -1


class KafkaSource(Topic, Source):
    """A range of offsets in a Kafka topic."""

    @property
    def sides(self) -> tuple[Side, ...]:
        return ("value",) if self.kafkaconnectmongodboptions.documentschema else ("key", "value")

    def format(self, side: Side) -> str:
        is_json = len(self.sides) == 1 and "valueformat" not in self.model_fields_set
        return "string" if is_json else super().format(side)

    def scan(self) -> Scan:
        options, marks = self.sparkoptions, self.watermarks()
        starts = self._offsets("startingOffsets", options.start, "earliest", marks)
        ends = self._offsets("endingOffsets", options.end, "latest", marks)
        for number, (low, high) in marks.items():
            if not low <= starts[number] <= ends[number] <= high:
                raise GraphferryError(
                    f"Partition {number} has the offsets from {low} up to {high}, "
                    f"not those from {starts[number]} up to {ends[number]}."
                )
        messages = scan(self, {n: range(starts[n], ends[n]) for n in marks}, options.has_headers)
        ddl = self.kafkaconnectmongodboptions.documentschema
        return change_events.unwrapped(messages, ddl) if ddl else messages

    def _offsets(self, key: str, given: str, word: str, marks: Watermarks) -> dict[int, int]:
        if given.strip().lower() == word:
            return {number: ends[word == "latest"] for number, ends in marks.items()}
        try:
            offsets = {int(n): int(offset) for n, offset in json.loads(given)[self.topic].items()}
        except (ValueError, LookupError, TypeError, AttributeError):
            offsets = {}
        if offsets.keys() != marks.keys():
            example = json.dumps({self.topic: dict.fromkeys(marks, 0)})
            raise GraphferryError(f"{key} must be {word}, or name every partition: {example}")
        return {n: marks[n][o] if o in (_EARLIEST, _LATEST) else o for n, o in offsets.items()}


def scan(config: Topic, ranges: Mapping[int, range], has_headers: bool) -> Scan:
    """Scans these ranges of offsets, by partition number."""
    decoders: dict[str, Decoder] = {side: Decoder(config, side) for side in config.sides}
    columns = {side: decoder.type for side, decoder in decoders.items()} | _PLACE
    schema = pa.schema([*columns.items(), *[("headers", HEADERS)] * has_headers])
    read = partial(_read, config, decoders, schema)
    parts = [partial(read, number, offsets) for number, offsets in ranges.items() if offsets]
    return Scan(schema, parts, is_ordered=False)


def _read(
    config: Topic, decoders: dict[str, Decoder], schema: pa.Schema, number: int, offsets: range
) -> Batches:
    messages = _messages(config, number, offsets)
    limits = platform_api.BATCH_BYTES, platform_api.BATCH_ROWS
    for group in grouped(messages, lambda m: len(m) + len(m.key() or b""), *limits):
        yield _batch(group, decoders, schema)


def _messages(config: Topic, number: int, offsets: range) -> Iterator[Any]:
    with config.consumer() as consumer:
        consumer.assign([TopicPartition(config.topic, number, offsets.start)])
        heard = monotonic()
        while monotonic() - heard < config.sparkoptions.stall_ms / 1000:
            for message in consumer.consume(500, 0.05):
                if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                # Compaction and transactions leave gaps, so the last offset may never come.
                if message.offset() >= offsets.stop:
                    return
                if error:
                    raise GraphferryError(f"Partition {number} now ends before {offsets.stop}.")
                yield message
                if message.offset() == offsets[-1]:
                    return
                heard = monotonic()
        raise RetryableError(f"Partition {number} stopped giving messages before {offsets.stop}.")


def _batch(messages: Sequence[Any], decoders: dict[str, Decoder], schema: pa.Schema) -> Any:
    columns = [
        decoder.array([_decoded(message, side, decoder) for message in messages])
        for side, decoder in decoders.items()
    ]
    stamps = (message.timestamp()[1] for message in messages)
    columns += [
        [message.topic() for message in messages],
        [message.partition() for message in messages],
        [message.offset() for message in messages],
        [None if stamp == -1 else stamp * 1000 for stamp in stamps],
    ]
    if "headers" in schema.names:
        columns.append([message.headers() for message in messages])
    return pa.record_batch(columns, schema=schema)


def _decoded(message: Any, side: str, decoder: Decoder) -> Any:
    try:
        return decoder.one(getattr(message, side)())
    except ValueError as fault:
        where = f"offset {message.offset()} of partition {message.partition()}"
        raise GraphferryError(f"The {side} at {where} {fault}.") from None
