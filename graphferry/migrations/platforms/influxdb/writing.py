"""Writes points in InfluxDB's line protocol, and rejects those that it would drop or alter."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from influxdb.exceptions import InfluxDBClientError
from pyarrow import types

from graph_core.errors import GraphferryError
from graphferry.migrations import bad_rows
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.arrow.batching import grouped
from graphferry.migrations.platform_api import Batches, Destination, Load, Scan
from graphferry.migrations.platforms.influxdb.measurement import TAG, TIME, TYPES, Influx, point
from graphferry.migrations.platforms.shared.http import REQUEST_BYTES
from graphferry.migrations.syntax.section import Names, any_case
from graphferry.migrations.unique_keys import KeyedLoad

REQUEST_POINTS = 5_000
_DIGITS_OF_A_DOUBLE = 15
_UNESCAPABLE = r'^$|[\r\n]|\\([ ,="\\]|$)'
"""What the protocol cannot escape in a name or a tag: a line break, and some backslashes."""


class InfluxDestination(Destination, Influx):
    """A measurement in InfluxDB 1.x. The rows need a column named time."""

    tags: Names | None = None
    """The columns that are tags. By default, those that are tags here or in the source."""
    fields: Names | None = None
    """The columns that are fields. By default, all the others."""
    savemode: Annotated[Literal["Append"], any_case("Append")] = "Append"
    ignorenulls: bool = False
    """Let a null leave a stored point's value in place. Otherwise that is an error."""

    @property
    def effect(self) -> Literal["upsert"]:
        return "upsert"

    def read_back(self) -> Scan:
        return self.points()

    def load(self, schema: pa.Schema, *, is_distributed: bool) -> Load:
        if not (time := casting.same_name("time", schema.names)):
            raise GraphferryError("There is no column named time. Name one in mappings or sql.")
        others = [name for name in schema.names if name != time]
        self._check_characters(others)
        stored: dict[str, list[str]] = {}
        known = {field.name for field in schema if field.metadata == TAG}
        with suppress(InfluxDBClientError):  # The login may be allowed only to write.
            stored, known = self.field_types(), known | set(self.tag_names())
        usual = [name for name in others if name in known and name not in (self.fields or ())]
        tags = usual if self.tags is None else self.tags
        fields = self.fields or [name for name in others if name not in tags]
        self._check_names(others, [*tags, *fields])
        if not fields:
            raise GraphferryError("A point needs a field, and every column is a tag or the time.")
        kinds = {name: _kind(schema.field(name).type, stored.get(name, [])) for name in fields}
        filled = [name for name in stored if name in fields and not self.ignorenulls]
        return _Points(self, time, sorted(tags), kinds, filled)

    def _check_names(self, columns: list[str], listed: list[str]) -> None:
        measurement = self.measurementname
        if measurement in columns and measurement not in (*(self.tags or ()), *(self.fields or ())):
            raise GraphferryError(
                f"measurement is a fixed name, and is not read from the column {measurement}. "
                "List that column in tags or fields, or leave it out."
            )
        for name in listed:
            casting.require_column("tags or fields", name, columns)
        for name in columns:
            if listed.count(name) != 1:
                raise GraphferryError(
                    f"The column {name} must be in tags or in fields, once. "
                    "To leave it out, use mappings or sql."
                )

    def _check_characters(self, columns: list[str]) -> None:
        measurement = self.measurementname
        for name in (measurement, *columns):
            if re.search(rf"{_UNESCAPABLE}|^\t|\0", name) or measurement.startswith("#"):
                raise GraphferryError(f"The line protocol cannot escape the name {name!r}.")


def _kind(given: pa.DataType, stored: list[str]) -> pa.DataType:
    """Chooses a field's type.

    An existing field keeps its own, since its shards reject any other.
    """
    if len(stored) == 1:
        return TYPES[stored[0]]
    if types.is_dictionary(given):
        return _kind(given.value_type, stored)
    if types.is_integer(given):
        return pa.int64()
    is_short = types.is_decimal(given) and given.precision <= _DIGITS_OF_A_DOUBLE
    if is_short or types.is_floating(given):
        return pa.float64()
    return given if types.is_boolean(given) else pa.string()


def _joined(*pieces: Any) -> pa.Array:
    """Concatenates the pieces of each row. A row with a null piece becomes empty text."""
    return pc.binary_join_element_wise(*pieces, "").fill_null("")


def _escaped(name: str, special: str = "[ ,=]") -> str:
    return re.sub(special, r"\\\g<0>", name)


def _refuse_any(flags: pa.Array, column: str, what: str) -> None:
    if pc.any(flags).as_py():
        raise GraphferryError(f"The column {column} has {what}")


def _tag(array: pa.Array, name: str) -> pa.Array:
    text = values.as_text(array)
    what = "empty text, a line break or a backslash that a tag cannot hold. Make it a field."
    _refuse_any(pc.match_substring_regex(text, _UNESCAPABLE), name, what)
    return _joined(f",{_escaped(name)}=", pc.replace_substring_regex(text, "[ ,=]", r"\\\0"))


def _field(array: pa.Array, name: str) -> pa.Array:
    start, kind = ",{}=".format(_escaped(name, '[ ,="]')), array.type
    if kind == pa.string():
        return _joined(f'{start}"', pc.replace_substring_regex(array, r'["\\]', r"\\\0"), '"')
    if kind == pa.float64():
        what = "a NaN or an infinity, which InfluxDB cannot hold. Make it null or text."
        _refuse_any(pc.invert(pc.is_finite(array)), name, what)
    return _joined(start, values.as_text(array), {pa.int64(): "i", pa.uint64(): "u"}.get(kind, ""))


@dataclass
class _Points(KeyedLoad):
    repeat, key = "upsert", "time and tags"

    _config: InfluxDestination
    _time: str
    _tags: list[str]
    _fields: dict[str, pa.DataType]
    _stored: list[str]
    """The fields that already have values, which a null would not remove."""

    def _series_and_time(self, batch: pa.RecordBatch) -> tuple[pa.Array, pa.Array]:
        times = casting.cast(batch[self._time], TIME, self._time)
        what = "a null, which the server would set to the present."
        _refuse_any(times.is_null(), self._time, what)
        start = pa.repeat(_escaped(self._config.measurementname, "[ ,]"), len(batch))
        series = _joined(start, *(_tag(batch[name], name) for name in self._tags))
        return series, _joined(" ", times.cast(pa.int64()).cast(pa.string()))

    def keys(self, batch: pa.RecordBatch) -> Iterable[bytes]:
        return _joined(*self._series_and_time(batch)).cast(pa.binary()).to_pylist()  # type: ignore[no-any-return]

    def _lines(self, batch: pa.RecordBatch) -> list[bytes]:
        series, times = self._series_and_time(batch)
        kinds = self._fields.items()
        fields = _joined(*(_field(casting.cast(batch[n], kind, n), n) for n, kind in kinds))
        if pc.any(pc.equal(fields, "")).as_py():
            raise GraphferryError(
                f"A row is null in every field ({', '.join(self._fields)}), and InfluxDB has no "
                "such point. Leave it out in sql."
            )
        lines = _joined(series, " ", pc.utf8_slice_codeunits(fields, 1), times, "\n")
        return lines.cast(pa.binary()).to_pylist()  # type: ignore[no-any-return]

    def _without_nulls_over_values(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Raises for a null where the stored point has a value, which a write cannot remove."""
        for name in self._stored:
            if not len(rows := batch.filter(batch[name].is_null())):
                continue
            times = casting.cast(rows[self._time], TIME, self._time).cast(pa.int64()).to_pylist()
            tags = [values.as_text(rows[tag]).to_pylist() for tag in self._tags]
            nulled = {point(at, self._tags, rest) for at, *rest in zip(times, *tags, strict=True)}
            if not nulled.isdisjoint(self._config.tags_and_times(name, min(times), max(times))):
                raise GraphferryError(
                    f"The column {name} has a null where the stored point has a value, which would "
                    "stay. Delete the old points in a pre command, or set ignorenulls to true."
                )
        return batch

    def write(self, batches: Batches) -> None:
        with self._config.connected() as client:
            checked = map(self._without_nulls_over_values, self.distinct(batches))
            for points in bad_rows.converted(checked, self._lines):
                for lines in grouped(points, len, REQUEST_BYTES, REQUEST_POINTS):
                    self._send(client, lines)

    def _send(self, client: Any, lines: list[bytes]) -> None:
        config = self._config
        place = {"db": config.database, "rp": config.retentionpolicy, "consistency": "quorum"}
        self.in_doubt, headers = len(lines), {"Content-Type": "text/plain; charset=utf-8"}
        try:
            client.request("write", "POST", place, b"".join(lines), False, 204, headers)
        except InfluxDBClientError as error:
            if error.code in (401, 403, 404, 413):
                self.in_doubt = 0
            raise  # After a partial write, its count of dropped points is that of one shard only.
        self.stored, self.in_doubt = self.stored + len(lines), 0
