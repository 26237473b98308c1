"""Reads the statements that make tables anew, with all that their columns and constraints need."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import psycopg

from graphferry.migrations.platforms.postgres import sequences
from graphferry.migrations.platforms.postgres.statements import STATEMENTS
from graphferry.migrations.platforms.shared.sql.tables.catalog import needed_first

Key = tuple[int, int]
"""An object's catalog and its row there, as OIDs."""

_WITH_PARTITIONS = """
select name::oid from unnest(%(names)s::regclass[]) name
union select relid from unnest(%(names)s::regclass[]) name, pg_partition_tree(name) order by 1
"""
_PARTS = """
select tableoid, oid, null from pg_class where oid = any(%(new)s::oid[])
union all select classid, objid, null from pg_depend join pg_sequence on seqrelid = objid
  where classid = 'pg_class'::regclass and refclassid = classid and refobjid = any(%(new)s::oid[])
union all select tableoid, oid, null from pg_attrdef where adrelid = any(%(new)s::oid[])
union all select c.tableoid, oid, null from pg_index join pg_class c on oid = indexrelid
  where indrelid = any(%(new)s::oid[]) and (indisvalid or relkind = 'I')
union all select tableoid, oid, case when confrelid != all(%(new)s::oid[] || 0::oid)
                                then confrelid::regclass::text end
  from pg_constraint where conrelid = any(%(new)s::oid[]) and contype != 't'
"""
"""The tables and what belongs to them. A foreign key to another table comes with its name."""
_NEEDS = r"""
with members as (select classid, objid from pg_depend where deptype = 'e'),
callers as (select tableoid, oid, lower(prosrc) as body from pg_proc
            where oid >= 16384 and (tableoid, oid) not in (table members))
select classid, objid, refclassid, refobjid from pg_depend
  left join pg_class other on (other.tableoid, other.oid) = (refclassid, refobjid)
  where objid >= 16384 and (deptype = 'e' or (classid, objid) not in (table members))
    and (relkind is null or relkind in ('S', 'c') or other.oid = any(%(new)s::oid[]))
union all select t.tableoid, t.oid, c.tableoid, c.oid
  from pg_type t join pg_class c on c.oid = typrelid and relkind = 'c'
union all select 'pg_type'::regclass, contypid, tableoid, oid from pg_constraint
union all select 'pg_class'::regclass, adrelid, d.tableoid, d.oid from pg_attrdef d
  join pg_attribute on (attrelid, attnum) = (adrelid, adnum) and attgenerated != ''
-- PostgreSQL does not note what the text of a function uses.
union all select c.tableoid, c.oid, used.class, used.id
  from callers c, regexp_split_to_table(body, '[^\w$]+') word join (
    select tableoid, oid, lower(proname) from pg_proc where oid >= 16384
    union all select tableoid, oid, lower(relname) from pg_class where relkind = 'S'
    union all select tableoid, oid, lower(typname) from pg_type
      where oid >= 16384 and typtype in ('d', 'e')
  ) used (class, id, name) on used.name = word collate "C"
"""
"""What each object needs, short of tables that are not made. Users' OIDs start at 16384."""
_BY_PRODUCTS = """
select classid, objid from pg_depend
where deptype = 'e' or deptype = 'i' and classid = 'pg_proc'::regclass
"""
_NAMES = """
select class, id, type, identity, case when type = 'sequence' then id::regclass::text end
from unnest(%s::oid[], %s::oid[]) as w (class, id), pg_identify_object(class, id, 0)
"""


class Statement(NamedTuple):
    key: Key
    label: str
    """The kind and the name of its object."""
    is_after_rows: bool
    finder: str | None
    """A function that finds `name`, if the object may exist already."""
    name: str | None
    text: str


class Definitions:
    """The statements for some tables, as PostgreSQL's own functions spell them.

    Names are qualified as the connection's search path demands. `exists` tells whether the
    destination has a table, since a foreign key to one that it lacks is left out.
    """

    def __init__(
        self,
        connection: psycopg.Connection[Any],
        new: Sequence[str],
        job: Sequence[str],
        exists: Callable[[str], bool],
    ) -> None:
        def rows(query: str, given: Any = None) -> list[Any]:
            return connection.execute(query, given).fetchall()

        tables = {
            role: [oid for (oid,) in rows(_WITH_PARTITIONS, {"names": list(names)})]
            for role, names in (("new", new), ("job", job))
        }
        needs: dict[Key, list[Key]] = defaultdict(list)
        for row in rows(_NEEDS, tables):
            needs[row[:2]].append(row[2:])
        parts = [row[:2] for row in rows(_PARTS, tables) if not row[2] or exists(row[2])]
        keys = needed_first(parts, needs.__getitem__)
        named = {row[:2]: row[2:] for row in rows(_NAMES, _columns(keys))}
        self.labels = {f"{kind} {name}" for kind, name, _ in named.values()}
        by_products = set(rows(_BY_PRODUCTS))
        classes, ids = _columns([key for key in keys if key not in by_products])
        self.statements = [
            Statement(row[:2], " ".join(named[row[:2]][:2]), row[2] > 1, *row[3:])
            for row in rows(STATEMENTS, tables | {"classes": classes, "ids": ids})
        ]
        self.counters: dict[Key, tuple[str, int, bool]] = {
            key: (name, *sequences.position(connection, name))
            for key, (_, _, name) in named.items()
            if name and key not in by_products
        }
        """Each sequence's name and position, as setval takes them."""


def is_same(connection: psycopg.Connection[Any], statement: Statement, found: int) -> bool:
    """Whether the statement would make the very object that this database has under `found`."""
    wanted = {"new": [], "job": [], "classes": [statement.key[0]], "ids": [found]}
    return statement.text in [row[-1] for row in connection.execute(STATEMENTS, wanted)]


def _columns(keys: Sequence[Key]) -> tuple[list[int], list[int]]:
    return [catalog for catalog, _ in keys], [row for _, row in keys]
