"""Reads what GraphQL does not show of the tracked tables from PostgreSQL's catalog."""

from collections.abc import Iterator
from importlib.resources import files

import msgspec

from graph_core.dialects.hasura.admin_api import AdminApi, json_literal
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Folding

_POSTGRESQL = ("postgres", "citus")

# The bits of pg_trigger.tgtype.
ROW, INSERT, DELETE, UPDATE = 1, 4, 8, 16
HOOKS = f"""
select tgrelid as relation, 'trigger' as kind, tgname as name, tgenabled as state,
  tgtype::int as events
from pg_trigger where tgenabled in ('O', 'A')
  and not exists (select from pg_constraint k where k.oid = tgconstraint and contype <> 't')
union all select ev_class, 'rule', rulename, ev_enabled,
  case ev_type when '2' then {UPDATE} when '3' then {INSERT} else {DELETE} end
from pg_rewrite where ev_enabled in ('O', 'A') and ev_type <> '1'
"""
"""The triggers and rules that are on, other than those which enforce keys.

Hasura's event triggers are among them, as `notify_hasura_NAME_INSERT` and so on.
"""


class Column(msgspec.Struct, frozen=True):
    """A column, as PostgreSQL's catalog describes it."""

    name: str
    type: str
    base_type: str
    """The same with no size, and for a domain the type under it. It is quoted for SQL."""
    has_size: bool
    max_length: int | None
    checks: tuple[str, ...]
    is_partition_key: bool
    type_name: str
    """The base type's short name, such as `int4`. For an array, that of its items."""
    type_schema: str
    is_array: bool
    is_enum: bool
    is_identity: bool
    """GENERATED ALWAYS AS IDENTITY, which no update can set."""
    folding: Folding
    expression: str | None
    """Set for a generated column."""
    sequence: str | None
    may_move_sequence: bool


class Link(msgspec.Struct, frozen=True):
    """A foreign key of the table, or of one of its partitions."""

    columns: tuple[str, ...]
    targets: tuple[str, ...]
    places: list[int]
    """The tracked tables that show the rows which it refers to."""
    is_untracked: bool
    """It refers to a table that Hasura does not track, so no copy can bring those rows."""


class Referrer(msgspec.Struct, frozen=True):
    """A foreign key to the table from any other, tracked or not."""

    table: str
    """Quoted for SQL."""
    is_partitioned: bool
    columns: tuple[str, ...]
    targets: tuple[str, ...]
    follows_updates: bool = False
    """ON UPDATE CASCADE, SET NULL or SET DEFAULT."""
    hides_rows: bool = False

    @property
    def name(self) -> str:
        return self.table.removeprefix("public.").replace('"', "")


class Trigger(msgspec.Struct, frozen=True):
    """A trigger or a rule."""

    name: str
    events: int
    is_ours: bool
    """Hasura's role owns the table, and so may turn it off."""


class CatalogEntry(msgspec.Struct, frozen=True):
    """A table, as PostgreSQL's catalog describes it. `pg_catalog.sql` gives these fields."""

    place: int
    """Its index among the tracked tables of its source."""
    oid: int
    kind: str
    """As in pg_class.relkind."""
    is_partition: bool
    ancestors: list[int]
    """The places of the tables that it inherits from or is a partition of, at any depth."""
    has_descendants: bool
    untracked_descendants: list[str]
    hides_rows: bool
    """Row-level security may keep some from Hasura's role."""
    may_write: bool
    may_delete: bool
    columns: list[Column]
    key: tuple[str, ...]
    """The primary key, or else a unique index on NOT NULL columns, or else nothing."""
    unique: list[tuple[str, ...]]
    """The columns behind each unique index. No two rows have the same values in them."""
    links: list[Link]
    referrers: list[Referrer]
    triggers: list[Trigger]

    @property
    def is_view(self) -> bool:
        return self.kind in ("v", "m")

    @property
    def is_partitioned(self) -> bool:
        return self.kind == "p"


class TrackedTable(msgspec.Struct, frozen=True):
    """A table that Hasura tracks: its metadata, and its entry in the catalog."""

    source: JsonObject
    entry: JsonObject
    """The table's part of the source's metadata."""
    catalog: CatalogEntry

    @property
    def name(self) -> tuple[str, str]:
        return qualified(self.entry["table"])


def qualified(table: JsonObject | str) -> tuple[str, str]:
    """Returns the schema and the name of a table in Hasura's metadata."""
    named = {"name": table} if isinstance(table, str) else table
    return named.get("schema", "public"), named["name"]


def namespaces(sources: list[JsonObject]) -> Iterator[str]:
    """Yields the root field namespaces that the metadata gives to sources with tables."""
    for source in sources:
        match source:
            case {"customization": {"root_fields": {"namespace": str(name)}}, "tables": [_, *_]}:
                yield name


def tracked_tables(admin: AdminApi, sources: list[JsonObject]) -> Iterator[TrackedTable]:
    query = (files(__package__) / "pg_catalog.sql").read_text("utf-8").replace(":hooks", HOOKS)
    for source in sources:
        if source.get("kind", "postgres") in _POSTGRESQL and (entries := source.get("tables")):
            names = json_literal([qualified(entry["table"]) for entry in entries])
            found = admin.read(source["name"], query.replace(":tables", names))
            try:
                described = msgspec.convert(found, list[CatalogEntry])
            except msgspec.ValidationError as error:
                raise ServerError(f"The database's catalog cannot be read: {error}.") from None
            yield from (
                TrackedTable(source, entries[catalog.place], catalog) for catalog in described
            )
