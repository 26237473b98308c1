"""Joins what GraphQL shows of each table to what the metadata and the database say of it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from graph_core.dialects.hasura.admin_api import identifier
from graph_core.dialects.hasura.pg_catalog import CatalogEntry, Column, TrackedTable
from graph_core.dialects.hasura.root_fields import RootFields
from graph_core.dialects.tables.bindings import Binding, folded
from graph_core.dialects.tables.column_types import scalar_of
from graph_core.errors import ConfigError
from graph_core.model.schema import Constraints, Field, ForeignKey, Model

HIDDEN_ROWS = (
    "Row-level security may hide rows of {} from Hasura's database role. Give the role BYPASSRLS, "
    "or a policy that shows it every row."
)


@dataclass(frozen=True)
class Table:
    """One table: its GraphQL fields and, if available, its metadata and catalog entry."""

    roots: RootFields
    tracked: TrackedTable | None
    """None without the metadata API, or where the database is not PostgreSQL."""

    @property
    def name(self) -> str:
        return self.roots.row.name

    @property
    def catalog(self) -> CatalogEntry:
        assert self.tracked
        return self.tracked.catalog

    @property
    def source(self) -> str:
        """The name by which Hasura knows the table's database."""
        assert self.tracked
        return str(self.tracked.source["name"])

    @property
    def sql_name(self) -> str:
        assert self.tracked
        return identifier(*self.tracked.name)

    @property
    def own_rows(self) -> str:
        """The table in SQL, with its partitions but without the tables that inherit from it."""
        return self.sql_name if self.catalog.is_partitioned else f"only {self.sql_name}"

    @property
    def has_children(self) -> bool:
        """Other tables inherit from it, so GraphQL shows their rows among its own."""
        return bool(
            self.tracked and self.catalog.has_descendants and not self.catalog.is_partitioned
        )

    @cached_property
    def uppercased(self) -> frozenset[str]:
        """The enum columns, if the naming convention `graphql-default` shows them in capitals."""
        enums = (name for name, field in self.shown.items() if field.choices)
        return frozenset(enums if self.roots.is_camel_case else ())

    @cached_property
    def shown(self) -> dict[str, Field]:
        """The columns as GraphQL has them."""
        return self.roots.columns()

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The database's columns, by their names in GraphQL."""
        columns = self.catalog.columns if self.tracked else ()
        return {name: column for column in columns if (name := self._field_name(column.name))}

    def field_names(self, columns: Iterable[str]) -> tuple[str, ...]:
        """Maps column names to GraphQL names. Returns an empty tuple if GraphQL lacks any."""
        names = tuple(map(self._field_name, columns))
        return names if all(names) else ()

    def check_columns(self) -> None:
        """Raises ConfigError if GraphQL does not show one of the database's columns."""
        for column in self.catalog.columns if self.tracked else ():
            if not self._field_name(column.name):
                raise ConfigError(
                    f"Hasura does not show the column {column.name} of {self.name}, so a copy "
                    "would lack it. Reload Hasura's metadata, or give the column a custom name."
                )

    def _field_name(self, column: str) -> str:
        custom = self._setting("column_config", column, "custom_name")
        name = custom or self._setting("custom_column_names", column) or column
        return _matching_name(name, self.shown) or ""

    def field(self, name: str) -> Field:
        field = self.shown[name]
        # An enum table's values are rows, which the copy itself may be about to add.
        if is_enum := bool(field.choices):
            field = replace(field, type="String", choices=(), constraints=Constraints(is_enum=True))
        # Hasura calls a list's items non-null, but hands on whatever PostgreSQL has.
        if (column := self.columns.get(name)) is None:
            return replace(field, null_items=field.is_list)
        is_graphql_list = field.is_list and not field.array_type
        return replace(
            field,
            type=scalar_of(column.type_name),
            is_list=column.is_array,
            null_items=column.is_array,
            array_type=f"_{column.type_name}" if column.is_array and not is_graphql_list else None,
            generated=bool(column.expression),
            folding="" if column.is_array else column.folding,
            constraints=Constraints(
                column.max_length, column.checks, is_enum or column.is_enum, column.is_partition_key
            ),
        )

    def fields(self) -> dict[str, Field]:
        return {name: self.field(name) for name in self.shown}

    def bind(self, model: Model, id_columns: Iterable[str], **options: Any) -> Binding:
        select = self._setting("custom_root_fields", "select")
        return Binding(
            model=model,
            select=self.roots.select(select.get("name") if isinstance(select, dict) else select),
            where_type=self.roots.where_type,
            aggregate=self.roots.aggregate,
            words=self.roots.words(),
            id_columns=tuple(
                replace(self.field(name), choices=self.shown[name].choices) for name in id_columns
            ),
            uppercased=self.uppercased,
            **options,
        )

    def _setting(self, *path: str) -> Any:
        found = self.tracked and self.tracked.entry.get("configuration")
        for name in path:
            found = (found or {}).get(name)
        return found


class Tables:
    """All the tables of a server, with the foreign keys and inheritance between them."""

    def __init__(self, roots: dict[str, RootFields], tracked: Iterable[TrackedTable]) -> None:
        by_type = {_type_name(table, roots): table for table in tracked}
        self.by_name = {name: Table(found, by_type.get(name)) for name, found in roots.items()}
        self._by_place = {
            (table.source["name"], table.catalog.place): self.by_name[name]
            for name, table in by_type.items()
        }
        self.covered = {
            name: others for name, table in self.by_name.items() if (others := self._cover(table))
        }
        """The tables that are not models, since a partition and its parent show the same rows."""

    def foreign_keys(self, table: Table) -> list[ForeignKey]:
        links = (
            ForeignKey(table.field_names(link.columns), to.name, to.field_names(link.targets))
            for link in (table.catalog.links if table.tracked else ())
            for to in self._models_at(table, link.places)
        )
        return list(dict.fromkeys(link for link in links if link.columns and link.target_columns))

    def plain(self, table: Table) -> Binding:
        """Binds a table as a plain model."""
        key, ancestors, unique = table.roots.key, [], []
        if table.tracked:
            key = table.field_names(table.catalog.key)
            unique = [table.field_names(columns) for columns in table.catalog.unique]
            ancestors = self._models_at(table, table.catalog.ancestors)
        model = Model(
            table.name,
            key,
            table.fields(),
            is_plain=True,
            foreign_keys=tuple(self.foreign_keys(table)),
            unique=tuple(names for names in unique if names and not set(key) <= set(names)),
            inherits=tuple(ancestor.name for ancestor in ancestors),
        )
        return table.bind(model, key)

    def _models_at(self, beside: Table, places: list[int]) -> list[Table]:
        tables = (self._by_place[beside.source, place] for place in places)
        return [table for table in tables if table.name not in self.covered]

    def _cover(self, table: Table) -> str | None:
        """Says under which other tables this one's rows are copied, or None if under its own name.

        The topmost table with a key is used, since the destination's partitions may have other
        names.
        """
        if not table.tracked:
            return None
        catalog = table.catalog
        above = (self._by_place[table.source, place] for place in catalog.ancestors)
        if catalog.is_partition and (keyed := [other for other in above if other.catalog.key]):
            top = min(keyed, key=lambda other: len(other.catalog.ancestors)).name
            return f"those of {top}, of which it is a partition. Name {top} instead"
        if catalog.is_partitioned and not (catalog.key or catalog.untracked_descendants):
            return "those of its partitions, since it has no key of its own. Name them instead"
        return None


def _type_name(table: TrackedTable, roots: Collection[str]) -> str:
    schema, name = table.name
    customization = table.source.get("customization") or {}
    affixes = customization.get("type_names") or {}
    stem = (table.entry.get("configuration") or {}).get("custom_name") or (
        name if schema == "public" else f"{schema}_{name}"
    )
    expected = f"{affixes.get('prefix') or ''}{stem}{affixes.get('suffix') or ''}"
    if found := _matching_name(expected, roots):
        return found
    raise ConfigError(
        f"Hasura tracks {schema}.{name} but does not serve it, so a copy would lack it. Fix "
        "Hasura's inconsistent metadata, or untrack the table."
    )


def _matching_name(name: str, among: Collection[str]) -> str | None:
    if name in among:
        return name
    alike = [found for found in among if folded(found) == folded(name)]
    return alike[0] if len(alike) == 1 else None
