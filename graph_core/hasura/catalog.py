"""What PostgreSQL knows of the tracked tables, and GraphQL does not show."""

from collections.abc import Iterator

import msgspec

from graph_core.errors import ServerError
from graph_core.exact_json import Object
from graph_core.hasura.admin import Admin, json_literal

_POSTGRESQL = ("postgres", "citus")
# Through to_jsonb, a column that an older PostgreSQL lacks is null instead of an error.
_CATALOG = """
with tracked as (
  select c.oid, c.relkind, given.place
  from json_array_elements(TABLES::json) with ordinality given (name, place)
  join pg_namespace n on n.nspname = given.name ->> 0
  join pg_class c on c.relnamespace = n.oid and c.relname = given.name ->> 1
), constraints as (
  select k.*,
    array(select attname from unnest(conkey) with ordinality u (number, place)
      join pg_attribute on attrelid = conrelid and attnum = number order by place) as columns,
    array(select attname from unnest(confkey) with ordinality u (number, place)
      join pg_attribute on attrelid = confrelid and attnum = number order by place) as targets
  from pg_constraint k
  where conrelid in (select oid from tracked)
)
select coalesce(json_agg(json_build_object(
  'place', t.place - 1,
  'is_view', t.relkind in ('v', 'm'),
  'columns', array(
    select json_build_object(
      'name', attname,
      'type', format_type(atttypid, atttypmod),
      'is_identity', attidentity = 'a',
      'expression', case when to_jsonb(a) ->> 'attgenerated' <> ''
        then pg_get_expr(adbin, adrelid) end,
      'sequence', (
        select min(seqrelid::regclass::text) from pg_sequence where seqrelid in (
          select refobjid from pg_depend where classid = 'pg_attrdef'::regclass and objid = d.oid
            and refclassid = 'pg_class'::regclass
          union select objid from pg_depend where classid = 'pg_class'::regclass and deptype = 'i'
            and refclassid = 'pg_class'::regclass and refobjid = t.oid and refobjsubid = attnum)))
    from pg_attribute a left join pg_attrdef d on adrelid = attrelid and adnum = attnum
    where attrelid = t.oid and attnum > 0 and not attisdropped order by attnum),
  'key', (
    select json_build_object('constraint', conname, 'columns', columns) from constraints
    where conrelid = t.oid and contype in ('p', 'u') and not exists (
      select from pg_attribute where attrelid = t.oid and attnum = any (conkey) and not attnotnull)
    order by contype, conname limit 1),
  'links', array(
    select json_build_object('columns', columns, 'place', target.place - 1, 'targets', targets)
    from constraints join tracked target on target.oid = confrelid
    where conrelid = t.oid and contype = 'f' order by conname),
  'untracked_dependents', array(
    select distinct conrelid::regclass::text from pg_constraint join pg_class c on c.oid = conrelid
    where confrelid = t.oid and confdeltype in ('c', 'n', 'd') and not relispartition
      and conrelid not in (select oid from tracked)),
  'triggers', array(
    select tgname from pg_trigger -- The bits stand for ROW and BEFORE, then INSERT and UPDATE.
    where tgrelid = t.oid and tgenabled in ('O', 'A') and tgtype & 3 = 3 and tgtype & 20 <> 0)
)), '[]') as catalog
from tracked t
"""


class Column(msgspec.Struct, frozen=True):
    name: str
    type: str
    is_identity: bool
    """GENERATED ALWAYS AS IDENTITY, to which GraphQL cannot give a value."""
    expression: str | None
    """Set for a generated column."""
    sequence: str | None


class UniqueKey(msgspec.Struct, frozen=True):
    constraint: str
    columns: tuple[str, ...]


class Link(msgspec.Struct, frozen=True):
    columns: tuple[str, ...]
    place: int
    targets: tuple[str, ...]


class Facts(msgspec.Struct, frozen=True):
    place: int
    """Among the tracked tables of its source."""
    is_view: bool
    columns: list[Column]
    key: UniqueKey | None
    """The primary key, or else a unique constraint on NOT NULL columns."""
    links: list[Link]
    untracked_dependents: list[str]
    """Tables that a deletion here would change."""
    triggers: list[str]
    """Those that can change a row as it is stored."""


class Tracked(msgspec.Struct, frozen=True):
    source: Object
    entry: Object
    """The table's part of the source's metadata."""
    facts: Facts

    @property
    def name(self) -> tuple[str, str]:
        return qualified(self.entry["table"])


def qualified(table: Object | str) -> tuple[str, str]:
    return (
        ("public", table)
        if isinstance(table, str)
        else (table.get("schema", "public"), table["name"])
    )


def source_namespaces(sources: list[Object]) -> Iterator[str]:
    for source in sources:
        match source:
            case {"customization": {"root_fields": {"namespace": str(name)}}, "tables": [_, *_]}:
                yield name


def tracked_tables(admin: Admin, sources: list[Object]) -> Iterator[Tracked]:
    for source in sources:
        if source.get("kind", "postgres") in _POSTGRESQL and (entries := source.get("tables")):
            names = json_literal([qualified(entry["table"]) for entry in entries])
            found = admin.sql(source["name"], _CATALOG.replace("TABLES", names), writes=False)
            try:
                described = msgspec.convert(found, list[Facts])
            except msgspec.ValidationError as error:
                raise ServerError(f"The database's catalog cannot be read: {error}.") from None
            yield from (Tracked(source, entries[facts.place], facts) for facts in described)
