"""Joins what GraphQL shows of each table to what the metadata and the database say of it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from graph_core.errors import ConfigError
from graph_core.hasura.catalog import Column, Tracked
from graph_core.hasura.roots import Roots, folded
from graph_core.schema import Field, ForeignKey, Model
from graph_core.table_api.api import Binding


@dataclass(frozen=True)
class Table:
    roots: Roots
    tracked: Tracked | None
    """None without the metadata API, or where the database is not PostgreSQL."""

    @property
    def name(self) -> str:
        return self.roots.row.name

    @cached_property
    def shown(self) -> dict[str, Field]:
        """The columns as GraphQL has them."""
        return self.roots.columns()

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The database's columns, by their names in GraphQL."""
        if not self.tracked:
            return {}
        return {self.field_name(column.name): column for column in self.tracked.facts.columns}

    def field_name(self, column: str) -> str:
        custom = self._setting("column_config", column, "custom_name")
        name = custom or self._setting("custom_column_names", column) or column
        if (found := _spelling(name, self.shown)) is None:
            raise ConfigError(
                f"Hasura does not show the column {column} of {self.name}, so a copy would lack "
                "it. Reload Hasura's metadata, or give the column a custom name."
            )
        return found

    def bind(self, model: Model, id_columns: Iterable[str], **facts: Any) -> Binding:
        select = self._setting("custom_root_fields", "select")
        key = self.tracked and self.tracked.facts.key
        return self.roots.binding(
            model,
            select.get("name") if isinstance(select, dict) else select,
            id_columns=tuple(self.shown[name] for name in id_columns),
            constraint=key.constraint if key else "",
            **facts,
        )

    def _setting(self, *path: str) -> Any:
        found = self.tracked and self.tracked.entry.get("configuration")
        for name in path:
            found = (found or {}).get(name)
        return found


class Tables:
    def __init__(self, roots: dict[str, Roots], tracked: Iterable[Tracked]) -> None:
        by_type = {_type_name(table, roots): table for table in tracked}
        self.by_name = {name: Table(found, by_type.get(name)) for name, found in roots.items()}
        self._by_place = {
            (table.source["name"], table.facts.place): self.by_name[name]
            for name, table in by_type.items()
        }

    def fields(self, table: Table) -> dict[str, Field]:
        fields = {}
        for name, field in table.shown.items():
            column = table.columns.get(name)
            fields[name] = replace(
                field,
                # An enum table's values are rows, which the copy itself may be about to add.
                type="String" if field.choices else field.type,
                choices=(),
                # Hasura calls the items non-null, but hands on whatever PostgreSQL has.
                null_items=field.is_list,
                generated=bool(column and column.expression),
            )
        return fields

    def foreign_keys(self, table: Table) -> list[ForeignKey]:
        if not (tracked := table.tracked):
            return []
        targets = (self._by_place[tracked.source["name"], k.place] for k in tracked.facts.links)
        return [
            ForeignKey(
                tuple(map(table.field_name, link.columns)),
                target.name,
                tuple(map(target.field_name, link.targets)),
            )
            for link, target in zip(tracked.facts.links, targets, strict=True)
        ]

    def plain(self, table: Table) -> Binding:
        key = table.roots.key
        if table.tracked:
            unique = table.tracked.facts.key
            key = tuple(map(table.field_name, unique.columns if unique else ()))
        links = tuple(self.foreign_keys(table))
        model = Model(table.name, key, self.fields(table), is_plain=True, foreign_keys=links)
        return table.bind(model, key)


def _type_name(table: Tracked, roots: Collection[str]) -> str:
    schema, name = table.name
    customization = table.source.get("customization") or {}
    affixes = customization.get("type_names") or {}
    stem = (table.entry.get("configuration") or {}).get("custom_name") or (
        name if schema == "public" else f"{schema}_{name}"
    )
    expected = f"{affixes.get('prefix') or ''}{stem}{affixes.get('suffix') or ''}"
    if found := _spelling(expected, roots):
        return found
    raise ConfigError(
        f"Hasura tracks {schema}.{name} but does not serve it, so a copy would lack it. Mend "
        "Hasura's inconsistent metadata, or untrack the table."
    )


def _spelling(name: str, among: Collection[str]) -> str | None:
    if name in among:
        return name
    alike = [found for found in among if folded(found) == folded(name)]
    return alike[0] if len(alike) == 1 else None
