"""A query as a tree of fields, with its fragments expanded and its directives applied."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import graphql
from graphql import FieldNode, GraphQLField, get_named_type, is_abstract_type

from graph_core.dialects.any_api.plan.keys import Keys
from graph_core.dialects.any_api.plan.paging import Paging, fields_of, paging_of, unknown_paging
from graph_core.dialects.user_query import Operation, is_list, reply_name
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject

HELPER = "_ferry"
"""Starts the alias of each field that graphferry adds to a query."""
MAX_FIELDS = 50_000
MAX_DEPTH = 60
_TYPENAME = GraphQLField(graphql.GraphQLNonNull(graphql.GraphQLString))


class Query:
    """A valid query, with the values of its variables."""

    def __init__(self, keys: Keys, document: graphql.DocumentNode, variables: JsonObject) -> None:
        self.keys, self.variables, self.size = keys, variables, 0
        self.operation = Operation(document, variables)
        query_type = keys.types.query_type
        assert query_type
        self.root = Selected(self, (), query_type, GraphQLField(query_type), [self.operation.node])


class Selected:
    """One name in a reply, with all the fields of the query that GraphQL merges under it."""

    def __init__(
        self, query: Query, path: tuple[str, ...], owner: Any, field: GraphQLField, nodes: list[Any]
    ) -> None:
        self.query, self.path, self.owner, self.field, self.nodes = query, path, owner, field, nodes
        self.alias = path[-1] if path else ""
        self.name: str = nodes[0].name.value if path else ""
        self.kind: Any = get_named_type(field.type)
        self.is_list = is_list(field.type)
        self.arguments = query.operation.arguments(nodes[0]) if path else {}
        self.conditions: tuple[str, ...] = ()
        """The types of the fragments around it, within a union or an interface."""
        self._by_type: dict[str, list[Selected]] = {}
        query.size += 1
        if query.size > MAX_FIELDS or len(path) > MAX_DEPTH:
            raise ConfigError(
                f"With its fragments expanded, the query has over {MAX_FIELDS:,} fields or "
                f"{MAX_DEPTH} levels. Split it up."
            )

    def __str__(self) -> str:
        return f"{self.owner.name}.{self.name}"

    @cached_property
    def children(self) -> list["Selected"]:
        """What is selected inside, for any type of object."""
        return self._collect(self.kind)

    def children_of(self, typename: str | None) -> list["Selected"]:
        """What the reply holds for an object of this type."""
        kind = self.query.keys.types.get_type(typename) if typename else None
        if not (typename and kind) or kind is self.kind:
            return self.children
        if typename not in self._by_type:
            self._by_type[typename] = self._collect(kind)
        return self._by_type[typename]

    @cached_property
    def paging(self) -> Paging | None:
        """Set if this is a list whose rows are selected, and that has to be read to its end."""
        words = unknown_paging(self.field)
        if words and self.arguments.keys().isdisjoint(words):
            raise ConfigError(
                f"{self} is paged by {', '.join(words)}, and graphferry can follow only Relay's "
                "first and after, or a limit and an offset. To read one page of it, give those "
                "arguments in the query."
            )
        paging = paging_of(self.field)
        if not paging or "last" in self.arguments:
            return None
        return paging if self.is_list or self.holders else None

    @cached_property
    def holders(self) -> list["Selected"]:
        """The selected lists of a connection, such as `nodes` and `edges`."""
        paging = paging_of(self.field)
        return [child for child in self.children if paging and child.name in paging.holders]

    @cached_property
    def items(self) -> tuple["Selected", ...]:
        """The way from a list down to its rows: itself, then `nodes`, or `edges` and `node`."""
        for holder in self.holders:
            if holder.name != "edges":
                return self, holder
        for holder in self.holders:
            for child in holder.children:
                if child.name == "node":
                    return self, holder, child
        return self, *self.holders[:1]

    @cached_property
    def key(self) -> dict[str, str]:
        """The fields of an object's key, each with its name in the reply."""
        plain = {c.name: c.alias for c in self.children if not (c.conditions or c.arguments)}
        return {n: plain.get(n, f"{HELPER}Key_{n}") for n in self.query.keys.of(self.kind)}

    @cached_property
    def limit(self) -> int | None:
        """The most rows wanted. `first`, and a `limit` beside an offset, are only page sizes."""
        assert self.paging
        given = {argument.name.value for argument in self.nodes[0].arguments or ()}
        is_page_size = self.paging.size == "first" or self.paging.start in given
        return None if is_page_size else self.arguments.get(self.paging.size)

    @cached_property
    def has_paging(self) -> bool:
        """Whether this, or anything inside it, is paged."""
        return bool(self.paging) or any(child.has_paging for child in self.children)

    @cached_property
    def lone_first(self) -> int | None:
        """The `first` of a list that has no way to ask for the next page."""
        return self.arguments.get("first") if unknown_paging(self.field) else None

    @cached_property
    def last(self) -> int | None:
        """The `last` of a connection that can say whether it has rows before those that it gave."""
        info = fields_of(self.kind).get("pageInfo")
        can_say = info and "hasPreviousPage" in fields_of(get_named_type(info.type))
        is_bounded = self.arguments.get("after") or "first" in self.arguments
        return self.arguments.get("last") if can_say and self.holders and not is_bounded else None

    @cached_property
    def has_single_page(self) -> bool:
        """Whether this, or anything inside it, is a list of which only one page is read."""
        return bool(self.lone_first or self.last) or any(c.has_single_page for c in self.children)

    def _collect(self, kind: Any) -> list["Selected"]:
        merged: dict[tuple[tuple[str, ...], str], tuple[Any, list[FieldNode]]] = {}
        sets = [node.selection_set for node in self.nodes if node.selection_set]
        for conditions, owner, node in self._fields(sets, kind, (), set()):
            merged.setdefault((conditions, reply_name(node)), (owner, []))[1].append(node)
        children = []
        for (conditions, alias), (owner, nodes) in merged.items():
            field = fields_of(owner).get(nodes[0].name.value, _TYPENAME)
            children.append(Selected(self.query, (*self.path, alias), owner, field, nodes))
            children[-1].conditions = conditions
        return children

    def _fields(
        self, sets: Sequence[Any], kind: Any, conditions: tuple[str, ...], spread: set[Any]
    ) -> Iterator[tuple[tuple[str, ...], Any, FieldNode]]:
        operation, keys = self.query.operation, self.query.keys
        for part in (p for one in sets for p in one.selections if not operation.is_skipped(p)):
            if isinstance(part, FieldNode):
                yield conditions, kind, part
                continue
            if isinstance(part, graphql.FragmentSpreadNode):
                if (conditions, part.name.value) in spread:
                    continue
                spread.add((conditions, part.name.value))
                part = operation.fragments[part.name.value]
            on = (
                keys.types.type_map[part.type_condition.name.value] if part.type_condition else kind
            )
            if on is not kind and is_abstract_type(kind):
                yield from self._fields([part.selection_set], on, (*conditions, on.name), spread)
            elif on is kind or kind in keys.members(on):
                yield from self._fields([part.selection_set], kind, conditions, spread)
