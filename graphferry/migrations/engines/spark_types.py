"""Maps each Arrow type to the nearest of Spark's types that holds it exactly."""

import json

import pyarrow as pa
from pyarrow import types

from graph_core.errors import GraphferryError
from graphferry.migrations import bad_rows
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.job.query_text import Query
from graphferry.migrations.platform_api import Batches

_MARKS = (values.DECODED, values.NULL_FIELDS)


def schema_for(schema: pa.Schema, owner: str, query: Query | None = None) -> pa.Schema:
    """Gives the schema in Spark's types.

    A column that Spark cannot hold is refused, or left out if the query has no way to use it.
    """
    fields = []
    for field in schema:
        try:
            fields.append(pa.field(field.name, _spark_type(field.type), metadata=_metadata(field)))
        except TypeError:
            if not query or query.may_use(field.name):
                raise GraphferryError(
                    f"The column {field.name} of {owner} is {field.type}, which Spark SQL cannot "
                    "hold. Leave it out of the query, make it text at the source, or use no sql."
                ) from None
    return pa.schema(fields or [("_", pa.null())])  # With no column, the rows could not be counted.


def _metadata(field: pa.Field) -> dict[str, str] | None:
    """Gives the column's marks as metadata, which Spark keeps if a query passes it on as it is."""
    notes = {mark.decode(): values.has_mark(field, mark) for mark in _MARKS}
    notes["json"] = values.is_json(field.type)
    return {"SPARK::metadata::json": json.dumps(notes)} if any(notes.values()) else None


def restored(name: str, kind: pa.DataType, notes: dict[str, bool]) -> pa.Field:
    """Gives a result's column the type and marks that it had in the source, from that metadata."""
    kind = values.JSON if notes.get("json") and values.is_text(kind) else kind
    marks = {mark: "" for mark in _MARKS if notes.get(mark.decode())}
    return pa.field(name, kind, metadata=marks or None)


def conformed(batches: Batches, schema: pa.Schema, owner: str) -> Batches:
    def converted(batch: pa.RecordBatch) -> pa.RecordBatch:
        try:
            return casting.conform(batch, schema)
        except casting.InexactError as error:
            raise GraphferryError(f"Spark SQL cannot take {owner}. {error}") from error

    return bad_rows.converted(batches, converted)


def _spark_type(kind: pa.DataType) -> pa.DataType:
    if types.is_dictionary(kind):
        return _spark_type(kind.value_type)
    if types.is_nested(kind):
        return _nested(kind)
    if values.is_text(kind) or types.is_time(kind) or isinstance(kind, pa.JsonType | pa.UuidType):
        return pa.string()
    if values.is_bytes(kind):
        return pa.binary()
    if types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if types.is_duration(kind):
        return pa.duration("us")
    if types.is_decimal(kind) and 0 <= kind.scale <= kind.precision <= 38:
        return pa.decimal128(kind.precision, kind.scale)
    if types.is_decimal(kind) or types.is_interval(kind) or isinstance(kind, pa.BaseExtensionType):
        raise TypeError
    return values.JAVA_TYPES.get(kind, kind)


def _nested(kind: pa.DataType) -> pa.DataType:
    if types.is_map(kind):
        return pa.map_(_spark_type(kind.key_type), _spark_type(kind.item_type))
    if values.is_list(kind):
        return pa.list_(_spark_type(kind.value_type))
    if types.is_struct(kind) and kind.num_fields:
        return pa.struct([(field.name, _spark_type(field.type)) for field in kind])
    raise TypeError
