"""A file's columns: one for each field, and one for each part of a reference's key."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

from graph_core.exact_json import JsonObject
from graph_core.model.schema import IS_PHANTOM, Field, Model, Schema
from graphferry.migrations.platforms.graph import shapes
from graphferry.migrations.platforms.graph.column_map import ColumnMap
from graphferry.migrations.platforms.graph.shapes import Path, Shape

MARK = "?"
"""`author?` is true where there is an author although all the parts of its key are null."""

_Tree: TypeAlias = "dict[str, str | _Tree]"


def exported(schema: Schema, model: Model) -> dict[str, Field]:
    """Lists all the columns that a model's file may have, such as `author.uid`."""
    carried = {*model.key, *model.data_names(), *(() if model.is_plain else [IS_PHANTOM])}
    shape = {name: s for name, s in shapes.of_model(schema, model).items() if name in carried}
    return dict(_columns(shape, ""))


def _columns(shape: dict[str, Shape], prefix: str) -> Iterator[tuple[str, Field]]:
    for name, member in shape.items():
        if isinstance(member, dict):
            yield from _columns(member, f"{prefix}{name}.")
            yield prefix + name + MARK, Field(MARK, "Boolean")
        else:
            yield prefix + name, _field(member)


def _field(shape: Shape) -> Field:
    if isinstance(shape, list):
        return replace(_field(shape[0]), is_list=True)
    return shape if isinstance(shape, Field) else Field("key", "jsonb")


def values_in(column: str, rows: list[JsonObject]) -> list[Any]:
    """Takes one of the `exported` columns from the rows of a graph."""
    found: list[Any] = rows
    for name in column.removesuffix(MARK).split("."):
        found = [None if held is None else held[name] for held in found]
    if column.endswith(MARK):
        return [True if key and _is_blank(key) else None for key in found]
    return found


def _is_blank(key: JsonObject) -> bool:
    return all(part is None for part in key.values())


def _spellings(name: str) -> list[str]:
    """`Created At` may be createdAt, and `Author Uid` may be author_uid."""
    return [name, name.replace(" ", ""), name.replace(" ", "_")]


class Header:
    """Finds the field that each of a file's columns is for, and makes records of its rows.

    A column that the model lacks keeps its name, for a transform to use or the run to refuse.
    """

    def __init__(
        self, schema: Schema, model: Model | None, names: Collection[str], *, is_transformed: bool
    ) -> None:
        self.fields: dict[str, Field] = {}
        self._tree: _Tree = {}
        self._marks: dict[Path, str] = {}
        if model:
            found = ColumnMap(schema, model)
            for name in names:
                if name.endswith(MARK) and (path := found.path_of(name.removesuffix(MARK))):
                    self._marks[path], self.fields[name] = name, Field(MARK, "Boolean")
                elif path := next(filter(None, map(found.path_of, _spellings(name))), None):
                    found.take(name, path)
                    self._add(name, path, found.shape)
            if not is_transformed:
                found.check_complete(names)
        self._tree |= {name: name for name in names if name not in self.fields}

    def _add(self, column: str, path: Path, shape: Any) -> None:
        tree: Any = self._tree
        for name in path[:-1]:
            tree, shape = tree.setdefault(name, {}), shape[name]
        tree[path[-1]], self.fields[column] = column, _field(shape[path[-1]])

    def record(self, row: JsonObject) -> JsonObject:
        return self._gathered(row, self._tree, ())

    def _gathered(self, row: JsonObject, tree: _Tree, path: Path) -> JsonObject:
        return {
            name: row[part] if isinstance(part, str) else self._key(row, part, (*path, name))
            for name, part in tree.items()
        }

    def _key(self, row: JsonObject, tree: _Tree, path: Path) -> JsonObject | None:
        key = self._gathered(row, tree, path)
        is_marked = path in self._marks and row[self._marks[path]]
        return key if is_marked or not _is_blank(key) else None
