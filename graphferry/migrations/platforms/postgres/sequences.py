"""Moves sequences past the values that were loaded, and past those that a source has used."""

from collections.abc import Collection, Mapping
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
where attrelid = %s::regclass and atttypid = any('{int2,int4,int8,numeric}'::regtype[])
"""
_MOVE = """
select setval(counter.tableoid, (edge - (edge - last_value) % {step})::bigint)
from {sequence} counter, ({edge}) used (edge)
where (edge - last_value) * {step} >= 0
"""
"""Moves only forwards and by whole steps, since two servers may take odd and even numbers."""
_OF_TABLES = """
select s.oid::regclass::text from pg_class s
left join pg_depend on (classid, objid) = (s.tableoid, s.oid) and deptype != 'n'
where relkind = 'S' and (
  coalesce(pg_partition_root(refobjid), refobjid) = any(%(tables)s::regclass[])
  or refobjid is null and relnamespace in (
    select relnamespace from pg_class where oid = any(%(tables)s::regclass[]))
  or s.oid in (select refobjid from pg_depend join pg_attrdef d on (classid, objid) = (
    d.tableoid, d.oid) where adrelid = any(%(tables)s::regclass[])))
"""
"""Those that the tables own or use, and ownerless ones beside them, which a program may call."""
_SETTINGS = """
select name, seqstart, seqincrement, seqmin, seqmax,
       has_sequence_privilege(seqrelid, 'select') and has_sequence_privilege(seqrelid, 'update')
from unnest(%s::text[]) name join pg_sequence on seqrelid = to_regclass(name)
"""


def find(connection: psycopg.Connection[Any], table: str, names: Collection[str]) -> list[Any]:
    """Finds the sequences of these columns. Raises if the login may not advance one."""
    found = [row for row in connection.execute(_SEQUENCES, (table,)) if row[0] in names]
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
        furthest = "max" if step > 0 else "min"
        rows = f"{table} where {column} between {least} and {most}"
        edge = f"select {furthest}({column})::numeric from {rows}"
        connection.execute(_MOVE.format(sequence=sequence, step=step, edge=edge))


def position(source: psycopg.Connection[Any], name: str) -> tuple[int, bool]:
    """A source's sequence's last value, and whether it has been given out."""
    try:
        [(last, is_used)] = source.execute(f"select last_value, is_called from {name}")
    except psycopg.errors.InsufficientPrivilege:
        raise GraphferryError(
            f"The position of the sequence {name} cannot be read, so the copy could give out its "
            "numbers again. Grant the source's login SELECT on it."
        ) from None
    return last, is_used


def catching_up(
    source: psycopg.Connection[Any],
    destination: psycopg.Connection[Any],
    tables: Collection[str],
    existing: Mapping[str, str],
    more: Collection[str],
) -> list[str]:
    """Gives the statements that move the destination's sequences up to the source's positions.

    `existing` gives the destination's name for each of the source's `tables` that it has, and
    `more` are other sequences that those need. Two match by name, or if they fill the same column.
    """
    names = [name for (name,) in source.execute(_OF_TABLES, {"tables": list(tables)})]
    pairs = {(name, name) for name in (*names, *more)}
    for read, written in existing.items():
        theirs, ours = _by_column(source, read), _by_column(destination, written)
        pairs |= {(theirs[column], ours[column]) for column in theirs.keys() & ours.keys()}
    given = _settings(source, [name for name, _ in pairs])
    found = _settings(destination, [name for _, name in pairs])
    statements = []
    for name, sequence in sorted(pairs):
        if sequence not in found:
            continue
        start, (_, step, least, most, is_allowed) = given[name][0], found[sequence]
        sign, end = (1, most) if step > 0 else (-1, least)
        if (start - end) * sign > 0:  # Each server has its own range of numbers.
            continue
        if not is_allowed:
            raise GraphferryError(
                f"The destination's sequence {sequence} must move up to the source's. Grant the "
                "destination's login SELECT and UPDATE on it."
            )
        last, is_used = position(source, name)
        if (last - end) * sign > 0:
            raise GraphferryError(
                f"The destination's sequence {sequence} ends at {end}, and the source's has "
                f"reached {last}. Widen it with ALTER SEQUENCE."
            )
        edge = f"select ({last if is_used else last - sign})::numeric"
        statements.append(_MOVE.format(sequence=sequence, step=step, edge=edge))
    return statements


def _by_column(connection: psycopg.Connection[Any], table: str) -> dict[str, str]:
    return {row[0].lower(): row[2] for row in connection.execute(_SEQUENCES, (table,))}


def _settings(connection: psycopg.Connection[Any], names: list[str]) -> dict[str, Any]:
    return {row[0]: row[1:] for row in connection.execute(_SETTINGS, (names,))}
