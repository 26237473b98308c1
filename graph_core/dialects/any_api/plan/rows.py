"""Finds the list that a query reads, and describes its rows as a model."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from graphql import get_nullable_type, is_abstract_type, is_enum_type, is_leaf_type, print_ast

from graph_core.dialects.any_api.plan.rewriter import TYPE
from graph_core.dialects.any_api.plan.selection import Query, Selected
from graph_core.dialects.user_query import is_list
from graph_core.errors import ConfigError, ServerError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Field, ForeignKey, Model

TYPE_COLUMN = "_type"
"""In the rows of a union or an interface, the name of each one's type."""
# Servers give more digits than GraphQL's own Int and Float hold.
_SCALARS = {"ID": "String", "Int": "bigint", "Float": "numeric"}
_BOOKKEEPING = ("rateLimit", "__typename")
_ABOUT_PAGES = re.compile("^pageInfo$|^total$|[cC]ount$")


class Column(NamedTuple):
    field: Field
    source: str
    """The object that has the value: the alias of a list of rows, or nothing for the reply."""
    path: tuple[str, ...]


class Rows:
    """The rows of a query: the fields of each object in its list, of its edge and of its parents.

    `links` has the fields of a generated query whose key becomes a column, and their models.
    """

    def __init__(self, query: Query, links: dict[str, str] | None = None) -> None:
        self.query, self._links = query, links or {}
        self.spine = _spine(query.root)
        """The fields from the root down to the list."""
        self.main, self.item = self.spine[-1], self.spine[-1].items[-1]
        if self.item.name == "edges" and self.item is not self.main:
            raise ConfigError(f"The query selects no rows of {self.main}. Add its edges' node.")
        self._columns: dict[str, Column] = {}
        self._foreign_keys: list[ForeignKey] = []
        key = self._add_items()
        self._add_parents()
        name = self.item.kind.name
        for part in (named := query.keys.named.get(name, ())):
            if part not in self._columns and not set(named) <= self.item.key.keys():
                hint = suggestion(part, self._columns)
                raise ConfigError(f"model_keys: the rows of {name} have no field {part}.{hint}")
        if named and set(named) != self.item.key.keys():
            key = tuple(named)
        fields = {name: column.field for name, column in self._columns.items()}
        links_out = tuple(dict.fromkeys(self._foreign_keys))
        self.model = Model(name, key, fields, is_plain=True, foreign_keys=links_out)

    def list_in(self, data: JsonObject) -> Any:
        """Finds the list in a reply. A missing one is an error, never an empty one."""
        value: Any = data
        for field in self.spine:
            if (value := value.get(field.alias)) is None:
                raise ServerError(
                    f"The server gives nothing for {'.'.join(field.path)}. Check its arguments, "
                    "and that the key may see it."
                )
        return value

    def of_page(
        self, data: JsonObject, lists: dict[str, list[Any]], count: int
    ) -> list[JsonObject]:
        """Builds the rows from a reply, and the items of each of its lists of rows."""
        sources = lists | {"": [data] * count}
        values = [_values(sources[c.source], c.path) for c in self._columns.values()]
        names = list(self._columns)
        return [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]

    def _add_items(self) -> tuple[str, ...]:
        """Adds the columns of the list's objects and edges, and returns the key."""
        keys, holder = self.query.keys, (self.main.holders and self.main.items[1]) or self.main
        base = self.item.path[len(holder.path) :]
        key = {}
        for name, alias in self.item.key.items():
            kind = keys.members(self.item.kind)[0].fields[name].type
            column = alias if any(c.alias == alias for c in self.item.children) else name
            is_derived = name == keys.node_id
            key[column] = Column(_field(column, kind, is_derived), holder.alias, (*base, alias))
        if is_abstract_type(self.item.kind):
            self._add(Column(Field(TYPE_COLUMN, "String"), holder.alias, (*base, TYPE)))
        for part in key.values():
            self._add(part)
        for source in self.main.holders or [self.main]:
            for child, path in _row_fields(source, is_edge=source is not self.main):
                is_key = child.alias in key and child.name in self.item.key
                if not (is_key or child.alias == "__typename"):
                    self._add_field(child, source.alias, path)
        # Unless ids are Relay's, two types may use the same one.
        is_shared = key and is_abstract_type(self.item.kind) and list(key) != [keys.node_id]
        return (*[TYPE_COLUMN] * bool(is_shared), *key)

    def _add_field(self, child: Selected, source: str, path: tuple[str, ...]) -> None:
        if child.alias not in self._links:
            self._add(Column(_field(child.alias, child.field.type), source, path))
            return
        columns = []
        for part in child.children:
            name = f"{child.alias}_{part.alias}"
            columns.append(name + "_" * any(c.alias == name for c in self.item.children))
            field = _field(columns[-1], part.field.type, is_derived=True)
            self._add(Column(field, source, (*path, part.alias)))
        targets = tuple(part.name for part in child.children)
        self._foreign_keys.append(ForeignKey(tuple(columns), self._links[child.alias], targets))

    def _add_parents(self) -> None:
        """Repeats in each row what the query selects beside the list, as `repository_name`."""
        taken = {field.path for field in (*self.spine, *self.main.holders)}
        beside = [c for parent in (self.query.root, *self.spine[:-1]) for c in parent.children]
        if self.main.holders:
            beside += [c for c in self.main.children if not _ABOUT_PAGES.search(c.name)]
        for child in beside:
            if child.path not in taken and child.name not in _BOOKKEEPING:
                field = _field("_".join(child.path[-2:]), child.field.type)
                self._add(Column(field, "", child.path))

    def _add(self, column: Column) -> None:
        earlier = self._columns.setdefault(column.field.name, column)
        if earlier[1:] != column[1:]:
            raise ConfigError(
                f"The rows would have two fields called {column.field.name}. Give one an alias."
            )


def _row_fields(source: Selected, *, is_edge: bool) -> Iterator[tuple[Selected, tuple[str, ...]]]:
    is_edge = is_edge and source.name == "edges"
    for child in source.children:
        if is_edge and child.name == "node":
            yield from ((inner, (child.alias, inner.alias)) for inner in child.children)
        elif not (is_edge and child.name in ("cursor", "__typename")):
            yield child, (child.alias,)


def _values(objects: list[Any], path: tuple[str, ...]) -> list[Any]:
    for name in path:
        objects = [one.get(name) if one else None for one in objects]
    return objects


def _field(name: str, kind: Any, is_derived: bool = False) -> Field:
    """Objects, and lists of objects or of lists, are kept whole as JSON."""
    as_list = is_list(kind)
    inner = get_nullable_type(get_nullable_type(kind).of_type if as_list else kind)
    # A graph would take a name such as `_text` for a PostgreSQL array.
    if not is_leaf_type(inner) or inner.name.startswith("_"):
        return Field(name, "jsonb")
    scalar = "String" if is_enum_type(inner) else _SCALARS.get(inner.name, inner.name)
    return Field(name, scalar, is_list=as_list, null_items=as_list, is_derived=is_derived)


def _spine(parent: Selected) -> list[Selected]:
    """Follows the one way that leads to a list. An object with no such way is itself the row."""
    tests: list[Callable[[Selected], bool]] = [lambda child: child.has_paging, _has_list]
    if not parent.path:
        tests.append(lambda child: bool(child.children) and child.name not in _BOOKKEEPING)
    ways = next(filter(None, ([c for c in parent.children if test(c)] for test in tests)), [])
    if len(aliases := dict.fromkeys(way.alias for way in ways)) == 1:
        if len({tuple(map(print_ast, way.nodes)) for way in ways}) > 1:
            raise ConfigError(
                f"The query selects {ways[0].alias} in several ways, for different types. Select "
                "the same in each, as with one fragment."
            )
        if ways[0].is_list or ways[0].holders:
            return ways[:1]
        return [ways[0], *_spine(ways[0])]
    if parent.path:
        return []
    found = f"this one has {' and '.join(aliases)}. Give each its own" if ways else "this has none"
    raise ConfigError(f"A query reads one list of objects, and {found}.")


def _has_list(selected: Selected) -> bool:
    return bool(selected.children) and (selected.is_list or any(map(_has_list, selected.children)))
