"""Finds the parent rows that a plain row refers to, which must be stored no later than it is."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from graph_core import exact_json
from graph_core.errors import GraphferryError, RowError
from graph_core.exact_json import JsonObject
from graph_core.model.key_folding import match_converter
from graph_core.model.rows import Key, Row
from graph_core.model.schema import Model, Schema
from graph_core.model.values import key_value

MAX_ROWS_TOGETHER = 100_000
"""Rows that refer to one another in a cycle must be stored by one statement."""

RowName = tuple[str, Key]


class Parent(NamedTuple):
    """A row that a foreign key refers to, identified by the values of the referenced columns."""

    model: str
    columns: tuple[str, ...]
    values: Key

    def __str__(self) -> str:
        known_by = dict(zip(self.columns, map(key_value, self.values), strict=True))
        return f"{self.model} {exact_json.encode(known_by).decode()}"


class OrphanRowsError(GraphferryError):
    """Some rows are orphans: their parents are not stored yet. All other rows were written."""

    def __init__(self, missing: dict[RowName, Parent]) -> None:
        super().__init__(f"Rows refer to {next(iter(missing.values()))}, which is not there.")
        self.missing = missing


class RowConflictError(RowError):
    """A row conflicts with a stored row, as on a unique value. That row may yet change or go."""


def record(model: Model, row: Row) -> JsonObject:
    """Returns all the columns that a plain row sets, its key included."""
    return dict(zip(model.key, map(key_value, row.key), strict=True)) | row.values


class Parents:
    """Lists the parents that a row needs, and the ones that it is for other rows."""

    def __init__(self, schema: Schema) -> None:
        self._models = schema.models
        self._referred_by = defaultdict[str, set[tuple[str, ...]]](set)
        self._canonical = {}
        for model in schema.models.values():
            for link in model.foreign_keys:
                self._referred_by[link.model].add(link.target_columns)
                fields = (self._models[link.model].fields[name] for name in link.target_columns)
                self._canonical[link.model, link.target_columns] = [*map(match_converter, fields)]

    def named(self, model: str, columns: tuple[str, ...], values: Sequence[Any]) -> Parent:
        pairs = zip(self._canonical[model, columns], values, strict=True)
        return Parent(model, columns, tuple(canonical(value) for canonical, value in pairs))

    def needed_by(self, row: Row) -> Iterator[Parent]:
        model = self._models[row.model]
        given = record(model, row)
        for link in model.foreign_keys:
            yield from self._held(given, link.columns, link.model, link.target_columns)

    def provided_by(self, row: Row) -> Iterator[Parent]:
        given = record(self._models[row.model], row)
        for columns in self._referred_by.get(row.model, ()):
            yield from self._held(given, columns, row.model, columns)

    def orphans(
        self, rows: Sequence[Row], absent_among: Callable[[list[Parent]], Iterable[Parent]]
    ) -> dict[RowName, Parent]:
        """Finds the rows that need a parent which is neither stored nor can be stored with them."""
        children = defaultdict[Parent, list[Row]](list)
        for row in rows:
            for parent in self.needed_by(row):
                children[parent].append(row)
        absent = set(absent_among(list(children)))
        missing = list(absent.difference(*map(self.provided_by, rows)))
        orphans: dict[RowName, Parent] = {}
        while missing:
            parent = missing.pop()
            for row in children[parent]:
                if (row.model, row.key) not in orphans:
                    orphans[row.model, row.key] = parent
                    missing += absent.intersection(self.provided_by(row))
        return orphans

    def _held(
        self, given: JsonObject, names: tuple[str, ...], model: str, columns: tuple[str, ...]
    ) -> Iterator[Parent]:
        # A null refers to nothing. A value that no parent can have is for the server to refuse.
        if None not in (values := [given.get(name) for name in names]):
            with suppress(ValueError):
                yield self.named(model, columns, values)
