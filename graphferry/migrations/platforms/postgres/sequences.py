"""Moves the sequences of serial and identity columns past the values that were loaded."""

from collections.abc import Collection
from typing import Any

import psycopg

from graph_core.errors import GraphferryError

_SEQUENCES = r"""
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
"""Moves only forwards and by whole steps, since two servers may take odd and even numbers."""


def find(connection: psycopg.Connection[Any], table: str, names: Collection[str]) -> list[Any]:
    """Finds the sequences of these columns. Raises if the login may not advance one."""
    found = connection.execute(_SEQUENCES, (table, list(names))).fetchall()
    for name, _, sequence, *_, is_allowed in found:
        if not is_allowed:
            raise GraphferryError(
                f"The column {name} takes its values from the sequence {sequence}, which must move "
                "past the loaded values. Grant the login SELECT on the column, and SELECT and "
                "UPDATE on the sequence, or leave the column out with mappings."
            )
    return found


def advance(connection: psycopg.Connection[Any], table: str, names: Collection[str]) -> None:
    """Advances the sequences, so that the next INSERT is not given a key that is taken."""
    for _, column, sequence, step, least, most, _ in find(connection, table, names):
        limits = {"step": step, "least": least, "most": most}
        furthest = "max" if step > 0 else "min"
        connection.execute(
            _MOVE.format(sequence=sequence, table=table, column=column, furthest=furthest, **limits)
        )
