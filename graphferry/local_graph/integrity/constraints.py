"""Finds the rows of plain models that break a constraint of their source."""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from graph_core import exact_json
from graph_core.exact_json import JsonObject
from graph_core.model.key_folding import FOLDS
from graph_core.model.schema import ForeignKey, Schema
from graphferry.local_graph.storage import graph_file
from graphferry.local_graph.storage.tables import Column, Table, tables_of


class MissingParent(NamedTuple):
    """Values that rows of `child` have in a foreign key, and that no parent has."""

    child: str
    link: ForeignKey
    values: str
    """A JSON list."""

    def under(self, columns: tuple[str, ...]) -> JsonObject:
        return dict(zip(columns, exact_json.decode(self.values), strict=True))


def missing_parents(
    path: Path, children: Collection[str], parents: Collection[str]
) -> Iterator[MissingParent]:
    """Yields the foreign key values in `children` that match no row of `parents`."""
    with _reading(path) as (connection, schema, tables):
        for name in tables.keys() & children:
            for link in schema.models[name].foreign_keys:
                ours = [tables[name].columns[column] for column in link.columns]
                theirs = [tables[link.model].columns[column] for column in link.target_columns]
                if link.model not in parents or any(column.is_absent for column in theirs):
                    continue
                held = f"SELECT {_json(theirs, like=theirs)} FROM {tables[link.model].sql_name} t"
                for (values,) in connection.execute(
                    f"SELECT DISTINCT {_json(ours)} FROM {tables[name].sql_name} t "
                    f"WHERE {_are_set(ours)} AND {_json(ours, like=theirs)} NOT IN ({held})"
                ):
                    yield MissingParent(name, link, values)


def has_repeats(path: Path, model: str, names: tuple[str, ...]) -> bool:
    """Whether two rows have the same values, none of them null, in these fields."""
    with _reading(path) as (connection, _, tables):
        if model not in tables or not tables[model].columns.keys() >= set(names):
            return False
        columns = [tables[model].columns[name] for name in names]
        query = (
            f"SELECT 1 FROM {tables[model].sql_name} t WHERE {_are_set(columns)} "
            f"GROUP BY {_json(columns, like=columns)} HAVING count(*) > 1"
        )
        return connection.execute(query).fetchone() is not None


@contextmanager
def _reading(path: Path) -> Iterator[tuple[sqlite3.Connection, Schema, dict[str, Table]]]:
    with graph_file.reading(path) as connection:
        for folding, fold in FOLDS.items():
            connection.create_function(f"fold_{folding}", 1, partial(_folded, fold))
        header = graph_file.header_in(connection)
        yield connection, header.schema, tables_of(header.schema, header.uuid)


def _are_set(columns: list[Column]) -> str:
    return " AND ".join(f"{column.sql('t')} IS NOT NULL" for column in columns)


def _json(columns: list[Column], like: list[Column] | None = None) -> str:
    """SQL for the values as a JSON list, which is one form for columns of different types.

    Texts that the columns of `like` take for equal get one form.
    """
    parts = [column.encoding.json_sql.format(column.sql("t")) for column in columns]
    for place, column in enumerate(like or ()):
        if column.field.folding:
            parts[place] = f"fold_{column.field.folding}({parts[place]})"
    return "'[' || " + " || ',' || ".join(parts) + " || ']'"


def _folded(fold: Callable[[str], str], text: str) -> str:
    value = exact_json.decode(text)
    return exact_json.encode(fold(value)).decode() if type(value) is str else text
