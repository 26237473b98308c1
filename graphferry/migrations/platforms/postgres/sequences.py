"""Moves the sequences of serial and identity columns past the values that were loaded."""

from collections.abc import Collection
from typing import Any

import psycopg

from graph_core.errors import GraphferryError

_COUNTED = r"""
select attname, quote_ident(attname), seqrelid::regclass::text, seqincrement, seqmin, seqmax,
       has_sequence_privilege(seqrelid, 'select') and has_sequence_privilege(seqrelid, 'update')
       and has_column_privilege(attrelid, attnum, 'select')
from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
join pg_sequence on seqrelid = coalesce(
    substring(pg_get_expr(adbin, adrelid) from '^nextval\(''(.*)''::regclass\)$')::regclass,
    (select objid from pg_depend where classid = 'pg_class'::regclass and deptype = 'i'
       and refclassid = classid and (refobjid, refobjsubid) = (attrelid, attnum)))
where attrelid = %s::regclass and attname = any(%s)
  and atttypid = any('{int2,int4,int8,numeric}'::regtype[])
"""
_MOVE = """
select setval(counter.tableoid, (edge - (edge - last_value) % {step})::bigint)
from {sequence} counter,
     (select {furthest}({column})::numeric as edge from {table}
      where {column} between {least} and {most}) loaded
where (edge - last_value) * {step} >= 0
"""
"""Only onwards, and by whole steps: servers that share a table may take odd and even numbers."""


def counted(connection: psycopg.Connection[Any], table: str, names: Collection[str]) -> list[Any]:
    """The sequences of these columns. One that the login may not move is an error."""
    found = connection.execute(_COUNTED, (table, list(names))).fetchall()
    for name, _, sequence, *_, is_allowed in found:
        if not is_allowed:
            raise GraphferryError(
                f"The column {name} takes its values from the sequence {sequence}, which would be "
                "left behind. Grant the login SELECT on the column, and SELECT and UPDATE on the "
                "sequence, or leave the column out with mappings."
            )
    return found


def catch_up(connection: psycopg.Connection[Any], table: str, names: Collection[str]) -> None:
    """Otherwise the next plain INSERT would be given a key that is taken."""
    for _, column, sequence, step, least, most, _ in counted(connection, table, names):
        limits = {"step": step, "least": least, "most": most}
        furthest = "max" if step > 0 else "min"
        connection.execute(
            _MOVE.format(sequence=sequence, table=table, column=column, furthest=furthest, **limits)
        )
