"""Keeps each sequence past the values written, so that the application's next insert works."""

from graph_core.dialects.hasura.admin_api import literal
from graph_core.dialects.hasura.sql.statements import RowGroup

_WHOLE_NUMBERS = ("int2", "int4", "int8", "numeric")
# A sequence may count down, never moves back, and cannot clash with values outside its range.
# The lock keeps another writer from moving it further between our read and our `setval`.
_ADVANCE = """
perform pg_advisory_xact_lock(hashtext('graphferry'), hashtext({name}));
perform setval(seqrelid, furthest) from pg_sequence, {sequence} state, lateral (
  select (case when seqincrement > 0 then max({value}) else min({value}) end)::bigint as furthest
  from {rows} where {value} between seqmin and seqmax) written
where seqrelid = {name}::regclass and case when furthest = last_value then not is_called
  else (furthest > last_value) = (seqincrement > 0) end;
"""


def advance(part: RowGroup) -> str:
    """Builds the SQL that moves each sequence past the group's values, once they are stored."""
    columns = ((name, part.given.table.columns[name]) for name in part.written)
    return "".join(
        _ADVANCE.format(
            sequence=column.sequence,
            name=literal(column.sequence),
            value=part.given.value(name),
            rows=part.rows,
        )
        for name, column in columns
        if column.sequence and column.type_name in _WHOLE_NUMBERS and not column.is_array
    )
