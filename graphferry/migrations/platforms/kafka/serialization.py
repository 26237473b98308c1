"""Serializes and deserializes the keys and values of messages: as Avro, text or bytes.

Avro uses Confluent's wire format: a zero byte, the schema's id in four bytes, and the datum.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from io import BytesIO
from typing import Any

import fastavro
import pyarrow as pa

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import avro, values
from graphferry.migrations.platform_api import MissingError
from graphferry.migrations.platforms.kafka.schema_evolution import merged
from graphferry.migrations.platforms.kafka.topic import Side, Topic

_FRAME_BYTES = 5
_RAW = ("bytes", {"type": "bytes"})
"""The schemas that Confluent's serializers write without Avro's length prefix."""


class Decoder:
    """Decodes the keys or the values of a topic. It can be pickled until it is first used."""

    def __init__(self, config: Topic, side: Side) -> None:
        self._config, self._side, self._subject = config, side, config.subject(side)
        self._version = getattr(config, f"{side}schemaversion")
        self._writers: dict[bytes, Any] = {}
        self._may_round: set[bytes] = set()
        self._schema: Any = None
        self._is_binary = config.format(side) == "binary"
        self.type = pa.binary() if self._is_binary else pa.string()
        if config.format(side) == "avro":
            self._schema = self._reader_schema()
            self.type = avro.arrow_type(self._schema)

    def _reader_schema(self) -> Any:
        registry = self._config.registry()
        try:
            versions = [self._version] if self._version else registry.versions(self._subject)
        except MissingError as error:
            if self._side == "key":  # Many topics have no keys.
                return "null"
            raise MissingError(f"Check valueformat and the subject's strategy. {error}") from None
        schemas = (registry.version(self._subject, version)[1] for version in reversed(versions))
        return reduce(merged, map(_with_full_names, schemas))

    @cached_property
    def _converter(self) -> avro.Converter:
        return avro.Converter(self._schema)

    def one(self, data: bytes | None) -> Any:
        """Decodes one key or value. A ValueError's text completes "The value at offset N …"."""
        if data is None or self._is_binary:
            return data
        try:
            return data.decode() if self._schema is None else self._datum(data)
        except UnicodeDecodeError:
            raise ValueError(f"is not UTF-8. Check {self._side}format") from None

    def _datum(self, data: bytes) -> Any:
        if len(data) < _FRAME_BYTES or data[0]:
            raise ValueError(f"is not Confluent's Avro. Set {self._side}format to string or binary")
        if (frame := data[:_FRAME_BYTES]) not in self._writers:
            self._writers[frame] = self._writer_schema(int.from_bytes(frame))
            if "'long'" in str(self._writers[frame]) and "'double'" in str(self._schema):
                self._may_round.add(frame)
        if (writer := self._writers[frame]) in _RAW:
            return data[_FRAME_BYTES:]
        stream = BytesIO(data[_FRAME_BYTES:])
        reader = None if writer is self._converter.parsed else self._converter.parsed
        try:
            datum = fastavro.schemaless_reader(stream, writer, reader)
            if stream.read(1):
                raise EOFError
        except fastavro.read.SchemaResolutionError:
            raise ValueError(f"has a schema that {self._subject} cannot read") from None
        except (EOFError, LookupError, ValueError, ArithmeticError):
            raise ValueError("does not match its own schema") from None
        if reader and frame in self._may_round:
            stream.seek(0)
            _check_longs(fastavro.schemaless_reader(stream, writer, None), datum)
        return datum

    def _writer_schema(self, number: int) -> Any:
        writer = _with_full_names(self._config.registry().by_id(number))
        if writer == self._schema:
            return self._converter.parsed
        adds_fields = avro.arrow_type(merged(self._schema, writer)) != self.type
        if self._schema == "null" or (adds_fields and not self._version):
            raise ValueError(
                f"has the schema {number}, which was not in the subject {self._subject} when the "
                f"run began. Check {self._side}subjectnamingstrategy"
            )
        return avro.with_raw_durations(fastavro.parse_schema(writer))

    def array(self, found: Sequence[Any]) -> pa.Array:
        if self._schema is None:
            return pa.array(found, self.type)
        return self._converter.to_array(found, self._side)


def _check_longs(written: Any, read: Any) -> None:
    """Raises if a long was rounded, which Avro allows when a later version makes it a double."""
    found = {number for _, number in _numbers(read)}
    for name, number in _numbers(written):
        if type(number) is int and number not in found and float(number) in found:
            raise ValueError(
                f"has a long in {name or 'it'} that a later schema's double cannot hold exactly. "
                "Read it with the schemaversion that it was written with"
            )


def _numbers(datum: Any, name: str = "") -> Iterator[tuple[str, int | float]]:
    if isinstance(datum, dict):
        for member, value in datum.items():
            yield from _numbers(value, name or member)
    elif isinstance(datum, list):
        for item in datum:
            yield from _numbers(item, name)
    elif type(datum) in (int, float):
        yield name, datum


def _with_full_names(schema: Any) -> Any:
    parsed: Any = fastavro.parse_schema(schema)
    is_marked = isinstance(parsed, dict)
    return {k: v for k, v in parsed.items() if not k.startswith("__")} if is_marked else parsed


class Encoder:
    """Encodes a column as the keys or the values of messages."""

    def __init__(self, config: Topic, side: Side, column: pa.Field) -> None:
        """Fetches the subject's schema, or registers one for the column if there is none."""
        self._format, self._column = config.format(side), column.name
        if self._format != "avro":
            fitting = "binary" if values.is_bytes(column.type) else "string"
            if self._format != fitting and column.type != pa.null():
                raise GraphferryError(f"The column {column.name} needs {side}format {fitting}.")
            return
        registry, subject = config.registry(), config.subject(side)
        version = getattr(config, f"{side}schemaversion")
        try:
            number, self._schema = registry.version(subject, version)
        except MissingError:
            if version:
                raise
            name = getattr(config, f"{side}subjectrecordname") or side.title()
            namespace = getattr(config, f"{side}subjectrecordnamespace")
            self._schema = _schema_of(column, name, namespace)
            number = registry.register(subject, self._schema)
        self._frame = number.to_bytes(_FRAME_BYTES)

    def encode(self, array: pa.Array) -> list[bytes | None]:
        if self._format != "avro":
            data = array if values.is_bytes(array.type) else values.as_text(array).cast(pa.binary())
            return list(data.to_pylist())
        converter = avro.Converter(self._schema)
        found = converter.from_array(array, self._column)
        return [None if datum is None else self._framed(datum, converter.parsed) for datum in found]

    def _framed(self, datum: Any, parsed: Any) -> bytes:
        if parsed in _RAW:
            return self._frame + bytes(datum)
        stream = BytesIO()
        fastavro.schemaless_writer(stream, parsed, datum)
        return self._frame + stream.getvalue()


def _schema_of(column: pa.Field, name: str, namespace: str) -> Any:
    if pa.types.is_struct(column.type):
        return avro.avro_schema(pa.schema(column.type), name, namespace)
    kind = avro.avro_schema(pa.schema([column]), name)["fields"][0]["type"]
    return kind[-1] if isinstance(kind, list) else "string"  # A null message needs no schema.
