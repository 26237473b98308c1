"""Writes rows as Kafka messages, and waits until all replicas have acknowledged each."""

from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
from confluent_kafka import KafkaException, Producer

from graph_core.errors import GraphferryError, suggestion
from graphferry.migrations import bad_rows, platform_api
from graphferry.migrations.arrow import casting
from graphferry.migrations.platform_api import Batches, Destination, Load, MissingError, Scan
from graphferry.migrations.platforms.kafka import headers, reading
from graphferry.migrations.platforms.kafka.serialization import Encoder
from graphferry.migrations.platforms.kafka.topic import Side, Topic, Watermarks

_NEVER_STORED = {"MSG_SIZE_TOO_LARGE", "TOPIC_AUTHORIZATION_FAILED", "UNKNOWN_TOPIC_OR_PART"}


class KafkaDestination(Topic, Destination):
    """A Kafka topic, to which messages are appended."""

    _written: "tuple[Layout, Watermarks] | None" = None

    @property
    def sides(self) -> tuple[Side, ...]:
        return ("key", "value") if self.keyfield else ("value",)

    def load(self, schema: pa.Schema, *, is_distributed: bool) -> Load:
        layout, marks = Layout(self, schema), {}
        with suppress(MissingError):  # The broker may create it.
            marks = self.watermarks()
        self._written = layout, marks
        return _Messages(self, layout)

    def read_back(self) -> Scan:
        """Reads the messages written since the load began.

        Older ones may be many, and in any format.
        """
        if not self._written:
            raise MissingError("Nothing has been written.")
        layout, before = self._written
        ranges = {n: range(before.get(n, (0, 0))[1], h) for n, (_, h) in self.watermarks().items()}
        messages = reading.scan(self, ranges, has_headers=True)
        none = pa.record_batch([pa.nulls(0, f.type) for f in messages.schema], messages.schema)
        schema = layout.rows(none).schema
        return Scan(schema, [partial(_rows, layout, p) for p in messages.partitions], False)

    def overlaps(self, source: Any) -> bool:
        return False  # A source's offsets are fixed before it is read.


def _rows(layout: "Layout", messages: platform_api.Partition) -> Batches:
    return map(layout.rows, messages())


class Layout:
    """Maps columns to the key, value and headers of a message, and back."""

    def __init__(self, config: Topic, schema: pa.Schema) -> None:
        has_value = casting.same_name("value", schema.names) or config.valueformat != "avro"
        named = {
            "key": config.keyfield,
            "value": config.valuefield or ("value" if has_value else ""),
            "headers": config.headerfield,
        }
        self.columns = {part: _column(name, schema) for part, name in named.items() if name}
        used = [column.name for column in self.columns.values()]
        self._record = None
        if "value" not in self.columns:
            self._record = [f for f in schema if f.name.lower() != config.headerfield.lower()]
            self.columns["value"] = pa.field("value", pa.struct(self._record))
        elif left := [name for name in schema.names if name not in used]:
            raise GraphferryError(
                f"The messages have no place for {', '.join(left)}. Name a keyfield or a "
                "headerfield, make a record with `select struct(*) as value`, or leave them out "
                "with mappings."
            )
        if "headers" in self.columns:
            headers.check(self.columns["headers"])

    def part(self, part: str, batch: pa.RecordBatch) -> pa.Array:
        if part == "value" and self._record is not None:
            return batch.select([field.name for field in self._record]).to_struct_array()
        return batch[self.columns[part].name]

    def rows(self, messages: pa.RecordBatch) -> pa.RecordBatch:
        found = {c.name: _as_written(messages[part], c.type) for part, c in self.columns.items()}
        if self._record is not None:
            record = found.pop("value")
            found = dict(zip(record.type.names, record.flatten(), strict=True)) | found
        if (column := self.columns.get("headers")) is not None:
            found[column.name] = headers.as_column(messages["headers"], column)
        return pa.record_batch(found)


def _as_written(found: pa.Array, written: pa.DataType) -> pa.Array:
    """Keeps only the written fields of a record, which also has those that took their defaults."""
    if not (pa.types.is_struct(found.type) and pa.types.is_struct(written)):
        return found
    members = [found.field(name) for name in written.names]
    return pa.StructArray.from_arrays(members, written.names, mask=found.is_null())


def _column(name: str, schema: pa.Schema) -> pa.Field:
    if (found := casting.same_name(name, schema.names)) is None:
        hint = suggestion(name, schema.names) or " Make it in sql, as in to_json(struct(*))."
        raise GraphferryError(f"There is no column {name} to write.{hint}")
    return schema.field(found)


class _Messages(Load):
    repeat = "unsafe"

    def __init__(self, config: Topic, layout: Layout) -> None:
        self._config, self._layout = config, layout
        columns = layout.columns
        self._encoders = {side: Encoder(config, side, columns[side]) for side in config.sides}
        self._failure: Any = None

    def write(self, batches: Batches) -> None:
        options = self._config.sparkoptions
        settings = {
            "enable.idempotence": True,
            "acks": "all",
            "partitioner": "murmur2_random",  # Java's, so that a key stays in its partition.
            "compression.type": options.compression,
            "message.max.bytes": options.message_bytes,
            "request.timeout.ms": options.request_ms,
            "delivery.timeout.ms": options.delivery_ms,
            "queue.buffering.max.kbytes": max(65_536, options.message_bytes // 512),
        }
        with self._config.client(Producer, settings) as producer:
            try:
                for messages in bad_rows.converted(batches, self._messages):
                    for message in messages:
                        self._send(producer, message)
                    producer.poll(0)
            finally:
                while producer.flush(0.5):  # Each message is confirmed or times out.
                    pass
            if self._failure:
                raise KafkaException(self._failure)

    def _messages(self, batch: pa.RecordBatch) -> list[dict[str, Any]]:
        layout = self._layout
        parts: dict[str, list[Any]] = {
            side: encoder.encode(layout.part(side, batch))
            for side, encoder in self._encoders.items()
        }
        if self._config.headerfield:
            parts["headers"] = headers.pairs(layout.part("headers", batch))
        return [dict(zip(parts, row, strict=True)) for row in zip(*parts.values(), strict=True)]

    def _send(self, producer: Any, message: dict[str, Any]) -> None:
        while not self._failure:
            try:
                producer.produce(self._config.topic, on_delivery=self._count, **message)
            except BufferError:
                producer.poll(0.1)
            else:
                self.in_doubt += 1
                return
        raise KafkaException(self._failure)

    def _count(self, error: Any, _: Any) -> None:
        self._failure = self._failure or error
        self.stored += error is None
        self.in_doubt -= error is None or error.name() in _NEVER_STORED
