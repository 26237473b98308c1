"""Compares what a destination holds with the rows that were read for it, value by value."""

from collections.abc import Iterator
from contextlib import closing
from hashlib import blake2b
from typing import Any

import pyarrow as pa
from pyarrow import types

from graph_core import exact_json, scratch
from graphferry.errors import VerificationError
from graphferry.migrations.arrow import canonical, values
from graphferry.migrations.arrow.casting import same_name
from graphferry.migrations.arrow.values import DECODED, PADDED, ZONED, has_mark, is_json, is_text
from graphferry.migrations.rows import CountRows, Rows


def verify(written: Rows, before: Rows | None, after: Rows, effect: str, count: CountRows) -> None:
    """Raises VerificationError unless `after` holds the rows that were written.

    Order does not count, and duplicates do. Other rows are an error only if `effect` is `replace`.
    """
    before, after = before and _named(before, written.schema), _named(after, written.schema)
    names = written.schema.names
    schemas = [(rows or after).schema for rows in (written, before, after)]
    comparisons = [_Comparison(*(_field(schema, name) for schema in schemas)) for name in names]
    sums = [[0] * len(comparisons) for _ in range(3)]
    with closing(scratch.database("create table seen (digest blob, side integer)")) as db:
        for side, rows in enumerate((written, before, after)):
            for batch in rows.batches() if rows else ():
                count(0)
                digests = _digests(batch, schemas[side], comparisons, sums[side])
                db.executemany("insert into seen values (?, ?)", ((d, side) for d in digests))
        is_extra = {"append": "written", "replace": "true", "upsert": "false"}[effect]
        missing, extra, first = db.execute(f"""
            select total(max(wanted - after, 0) * (written > 0)),
                   total(max(after - wanted, 0) * ({is_extra} > 0)),
                   min(row) filter (where written > 0 and wanted > after)
            from (select *, written + before as wanted from (
                select sum(side = 0) as written, sum(side = 1) as before, sum(side = 2) as after,
                       min(rowid) as row
                from seen group by digest))
        """).fetchone()
    if missing or extra:
        differing = [n for n, w, b, a in zip(names, *sums, strict=True) if w + b != a]
        is_telling = 0 < len(differing) < len(names)
        raise VerificationError(
            f"Verification failed: {missing:,.0f} of the rows written are missing or changed, and "
            f"{extra:,.0f} are there that should not be."
            + f" The values differ in {', '.join(differing)}." * is_telling
            + (f" The first that did not arrive is row {first:,}." if first else "")
        )


def _named(rows: Rows, written: pa.Schema) -> Rows:
    """Names the columns that have no header, in order, with the names that the others leave."""
    given = [None if field.metadata == values.NAMELESS else field.name for field in rows.schema]
    if None not in given:
        return rows
    left = (name for name in written.names if name not in given)
    return rows.selected(range(len(given)), [next(left, "") if n is None else n for n in given])


def _field(schema: pa.Schema, name: str) -> pa.Field:
    """Gives the field of that name. A column that is absent counts as all null."""
    own = same_name(name, schema.names)
    field = pa.field(name, pa.null()) if own is None else schema.field(own)
    return field.with_type(field.type.value_type) if types.is_dictionary(field.type) else field


def _digests(
    batch: pa.RecordBatch, schema: pa.Schema, comparisons: list["_Comparison"], sums: list[int]
) -> Iterator[bytes]:
    columns = []
    for place, comparison in enumerate(comparisons):
        field = _field(schema, comparison.name)
        array = pa.nulls(len(batch)) if field.type == pa.null() else batch[field.name]
        columns.append(list(map(exact_json.encode_sorted, comparison.meanings(array, field))))
        sums[place] += sum(map(hash, columns[-1]))
    for row in zip(*columns, strict=True):
        yield blake2b(b"\n".join(row), digest_size=16).digest()


class _Comparison:
    """Normalizes one column's values, as they were read and as they are stored, to compare them."""

    def __init__(self, written: pa.Field, before: pa.Field, found: pa.Field) -> None:
        self.name, self._is_padded = written.name, has_mark(found, PADDED)
        self._keeps_offsets = is_text(written.type) and has_mark(found, ZONED)
        kind = pa.timestamp("us") if self._keeps_offsets else _common(written.type, found.type)
        # Only a column of JSON or of text can show that it kept the nulls of JSON.
        shows_nulls = (is_json(found.type) or is_text(found.type)) and not has_mark(found, DECODED)
        self._kind, self._keeps_nulls = kind, is_json(kind) and shows_nulls
        # A store of documents keeps text as a string, whatever it looks like.
        self._is_stored_as_string = is_text(written.type) and has_mark(found, DECODED)
        exact = (types.is_integer(f.type) or types.is_decimal(f.type) for f in (written, found))
        self._has_no_negative_zero = any(exact)
        is_alike = written.type == found.type == kind and before.type in (kind, pa.null())
        self._is_plain = is_alike and not (is_json(kind) or types.is_nested(kind))

    def meanings(self, array: pa.Array, field: pa.Field) -> list[Any]:
        found = values.to_values(array)
        if is_text(self._kind) and self._is_padded:
            return [v.rstrip(" ") if type(v) is str else v for v in found]
        if self._is_plain:
            return found
        is_string = is_json(self._kind) and self._is_stored_as_string
        stored = pa.null() if is_string or has_mark(field, DECODED) else field.type
        is_strict = self._keeps_offsets or self._keeps_nulls
        found = list(map(canonical.of_type(self._kind, stored, is_strict=is_strict), found))
        if self._keeps_nulls:
            return list(zip(array.is_valid().to_pylist(), found, strict=True))
        return [0 if v == 0 else v for v in found] if self._has_no_negative_zero else found


def _common(written: pa.DataType, found: pa.DataType) -> pa.DataType:
    """Gives the type to compare in: that of the store, if it parsed text or made a float."""
    if types.is_struct(written) and types.is_struct(found):
        own = {field.name: field.type for field in found}
        return pa.struct({f.name: _common(f.type, own.get(f.name, f.type)) for f in written})
    if values.is_list(written) and values.is_list(found):
        return pa.list_(_common(written.value_type, found.value_type))
    if is_text(written) and not (found == pa.null() or values.is_bytes(found)):
        return found
    if types.is_floating(found) and values.is_number(written):
        is_narrower = types.is_floating(written) and written.bit_width < found.bit_width
        return written if is_narrower else found
    return found if found == pa.uuid() and values.is_bytes(written) else written
