"""Sends rows to PostgreSQL as one JSON value, and turns them back into typed rows there."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from graph_core import exact_json
from graph_core.dialects.hasura.admin_api import identifier, json_literal
from graph_core.dialects.hasura.pg_catalog import Column
from graph_core.dialects.hasura.tables import Table
from graph_core.exact_json import JsonObject
from graph_core.model import literals
from graph_core.model.values import JSON_TYPES, array_text

SPATIAL_TYPES = ("geometry", "geography")


class InputRows:
    """Records to send to SQL, where they are the rows of `given`, numbered from 1 by `n`."""

    def __init__(
        self, table: Table, records: Sequence[JsonObject], *, as_shown: bool = False
    ) -> None:
        """With `as_shown`, the values are GraphQL's, which may have an enum's in capitals."""
        self._uppercased = table.uppercased if as_shown else ()
        self.table, self.names = table, list(dict.fromkeys(n for r in records for n in r))
        self._aliases = {name: f"c{place}" for place, name in enumerate(self.names)}
        inputs = [(name, alias, _input(table, name)) for name, alias in self._aliases.items()]
        self.json = [
            {
                alias: convert(value)
                for name, alias, convert in inputs
                if (value := record.get(name)) is not None
            }
            for record in records
        ]

    def rows(self, json_sql: str | None = None) -> str:
        """SQL for the subquery `given`, which reads `self.json` from `json_sql` or inlines it."""
        columns = [(alias, self.table.columns[name]) for name, alias in self._aliases.items()]
        sent = ", ".join(f"{alias} {_sent_as(column)}" for alias, column in columns)
        typed = ", ".join(f"{_typed(column, alias)} as {alias}" for alias, column in columns)
        return (
            f"(select ordinality as n, {typed}, sent from rows from (json_to_recordset("
            f"{json_sql or json_literal(self.json)}) as ({sent})) with ordinality sent) given"
        )

    def value(self, name: str) -> str:
        return f"given.{self._aliases[name]}"

    def sent(self, name: str) -> str:
        """The value before it was cast to the column's type."""
        return f"(given.sent).{self._aliases[name]}"

    def values(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.value, names))

    def matches(self, names: Iterable[str]) -> str:
        """SQL that is true if the row `stored` equals the row `given` in these columns."""
        return " and ".join(
            ("upper({}) = upper({})" if name in self._uppercased else "{} = {}").format(
                stored(self.table, name), self.value(name)
            )
            for name in names
        )


def stored(table: Table, *names: str) -> str:
    """Columns of the row `stored`."""
    return ", ".join(identifier("stored", table.columns[name].name) for name in names)


def column_list(table: Table, names: Iterable[str]) -> str:
    return ", ".join(identifier(table.columns[name].name) for name in names)


def _sent_as(column: Column) -> str:
    """The type to send a column as. It has no size, since a cast to one would cut or round."""
    if column.is_array:
        return "float8[]" if column.type_name == "float4" else column.base_type
    is_text = column.type_name in (*JSON_TYPES, *SPATIAL_TYPES, "float4")
    return "text" if is_text else column.base_type


def _typed(column: Column, alias: str) -> str:
    if column.type_name in SPATIAL_TYPES and not column.is_array:
        return (
            f"case when left({alias}, 1) = '{{' then {column.type_schema}.st_geomfromgeojson("
            f"{alias})::{column.base_type} else {alias}::{column.base_type} end"
        )
    return f"{alias}::{column.base_type}"


def _input(table: Table, name: str) -> Callable[[Any], Any]:
    """Returns the function that encodes a column's values for `json_to_recordset`.

    That reads a JSON string as PostgreSQL's text for any type but JSON.
    """
    column, field = table.columns[name], table.field(name)

    def convert(value: Any) -> Any:
        if literals.is_literal(value):
            return value[literals.TEXT]
        if column.type_name not in JSON_TYPES:
            return value
        if column.is_array:
            return value if type(value) is str else array_text(field, value)
        return exact_json.encode(value).decode()

    return convert
