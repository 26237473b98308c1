"""Finds the rows of plain models whose parents a file does not hold."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from graph_core import exact_json
from graph_core.exact_json import Object
from graph_core.folding import FOLDS
from graph_core.schema import ForeignKey
from local_graph import store
from local_graph.tables import Column, tables_of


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
        for folding, fold in FOLDS.items():
            connection.create_function(f"fold_{folding}", 1, partial(_folded, fold))
        header = store.header_in(connection)
        tables = tables_of(header.schema, header.uuid)
        for name in tables.keys() & children:
            for link in header.schema.models[name].foreign_keys:
                ours = [tables[name].columns[column] for column in link.columns]
                theirs = [tables[link.model].columns[column] for column in link.target_columns]
                if link.model not in parents or any(column.is_absent for column in theirs):
                    continue
                are_set = " AND ".join(f"{column.sql('t')} IS NOT NULL" for column in ours)
                held = f"SELECT {_json(theirs, like=theirs)} FROM {tables[link.model].sql_name} t"
                for (values,) in connection.execute(
                    f"SELECT DISTINCT {_json(ours)} FROM {tables[name].sql_name} t "
                    f"WHERE {are_set} AND {_json(ours, like=theirs)} NOT IN ({held})"
                ):
                    yield Gap(name, link, values)


def _json(columns: list[Column], like: list[Column] | None = None) -> str:
    """SQL for the values as a JSON list, which is one form for columns of different types.

    Texts that the columns of `like` take for equal get one spelling.
    """
    parts = [column.encoding.json_sql.format(column.sql("t")) for column in columns]
    for place, column in enumerate(like or ()):
        if column.field.folding:
            parts[place] = f"fold_{column.field.folding}({parts[place]})"
    return "'[' || " + " || ',' || ".join(parts) + " || ']'"


def _folded(fold: Callable[[str], str], text: str) -> str:
    value = exact_json.decode(text)
    return exact_json.encode(fold(value)).decode() if type(value) is str else text
