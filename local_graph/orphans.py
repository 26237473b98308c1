"""Finds the rows of plain models whose parents a file does not hold."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from graph_core import exact_json
from graph_core.exact_json import Object
from graph_core.schema import ForeignKey
from local_graph import store
from local_graph.tables import Table, tables_of


class Gap(NamedTuple):
    """Values that rows of `child` have in a foreign key, and that no parent has."""

    child: str
    link: ForeignKey
    values: str
    """A JSON list."""

    def under(self, columns: tuple[str, ...]) -> Object:
        return dict(zip(columns, exact_json.decode(self.values), strict=True))


def gaps(path: Path, children: Collection[str], parents: Collection[str]) -> Iterator[Gap]:
    with store.reading(path) as connection:
        header = store.header_in(connection)
        tables = tables_of(header.schema, header.uuid)
        for name in tables.keys() & children:
            for link in header.schema.models[name].foreign_keys:
                targets = (tables[link.model].columns[name] for name in link.target_columns)
                if link.model in parents and not any(column.is_absent for column in targets):
                    needed = _select(tables[name], link.columns)
                    held = _select(tables[link.model], link.target_columns)
                    for (values,) in connection.execute(f"{needed} EXCEPT {held}"):
                        yield Gap(name, link, values)


def _select(table: Table, names: tuple[str, ...]) -> str:
    """As JSON, so that columns of two types, such as text and citext, can be compared."""
    columns = [table.columns[name] for name in names]
    listed = " || ',' || ".join(c.encoding.json_sql.format(c.sql("t")) for c in columns)
    are_set = " AND ".join(f"{column.sql('t')} IS NOT NULL" for column in columns)
    return f"SELECT '[' || {listed} || ']' FROM {table.sql_name} AS t WHERE {are_set}"
