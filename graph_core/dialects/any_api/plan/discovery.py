"""Finds the lists at the root of a schema, and writes the query that reads each of them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from graphql import GraphQLField, get_named_type, is_abstract_type, is_required_argument

from graph_core.dialects.any_api.plan.keys import Keys
from graph_core.dialects.any_api.plan.paging import (
    fields_of,
    listed_type,
    lists_in,
    order_by,
    paging_of,
    unknown_paging,
)
from graph_core.dialects.user_query import is_list

_EMBEDDED_LEVELS = 3


class Generated(NamedTuple):
    """The query for one root field."""

    text: str
    links: dict[str, str]
    """The fields that hold the key of one row of a model, and that model."""


class Discovery:
    """What can be read of an API without a query, and what cannot."""

    def __init__(self, keys: Keys) -> None:
        self._keys, self._root = keys, keys.types.query_type
        self.unreadable: dict[str, str] = {}
        """The types that the root lists only in ways that cannot be followed, with the reason."""
        self.left_out: set[str] = set()
        """The fields and types that the generated queries pass over."""
        self._lists = defaultdict[Any, list[str]](list)
        blocked = {}
        for name, field in fields_of(self._root).items():
            if (item := listed_type(field)) is None:
                self._note_single(name, field)
            elif reason := _obstacle(field):
                blocked[item] = f"{name} {reason}"
            else:
                self._lists[item].append(name)
        for item in [kind for kind in self._lists if is_abstract_type(kind)]:
            if all(member in self._lists for member in keys.members(item)):
                del self._lists[item]
        self._listed = {member for item in self._lists for member in keys.members(item)}
        for item, reason in blocked.items():
            if item is not keys.node and not self._listed.issuperset(keys.members(item)):
                self.unreadable[item.name] = reason
        self.queries = {item.name: list(self._queries(item)) for item in self._lists}
        self.left_out -= {kind.name for kind in self._listed} | self.unreadable.keys()

    def is_view(self, name: str) -> bool:
        """PostGraphile has mutations for each table, with or without a key, and none for a view."""
        roots = fields_of(self._root).values()
        is_postgraphile = any(get_named_type(field.type) is self._root for field in roots)
        payloads = [
            get_named_type(f.type) for f in fields_of(self._keys.types.mutation_type).values()
        ]
        written = {get_named_type(f.type).name for p in payloads for f in fields_of(p).values()}
        return is_postgraphile and not written.isdisjoint(self.queries) and name not in written

    def _note_single(self, name: str, field: GraphQLField) -> None:
        kind = get_named_type(field.type)
        if fields_of(kind) and kind not in (self._root, self._keys.node):
            self.left_out.add(kind.name if self._keys.of(kind) else f"{self._root}.{name}")

    def _queries(self, item: Any) -> Iterator[Generated]:
        """Any list of a type may be filtered, so all are read, unless one is named for all rows."""
        fields = fields_of(self._root)
        names = sorted(self._lists[item], key=lambda name: not _is_relay(fields[name]))
        whole = [n for n in names if re.match(f"all_?{item.name[:-1]}[a-z]{{0,4}}$", n, re.I)]
        links: dict[str, str] = {}
        row = self._row(item, (), links)
        stems = {_stem(n): n for n in reversed(names)}
        chosen = whole[:1] or [name for name in names if name in stems.values()]
        for name in chosen:
            # A row that is in several lists has an edge in each, and room for only one.
            if chosen[1:]:
                self.left_out.update(f"{name}.edges.{own}" for own in _edge_fields(fields[name]))
            listing = _listing(fields[name], row, has_edges=not chosen[1:])
            order = order_by(fields[name], self._keys.of(item))
            yield Generated(f"{{ {name}{order} {{ {listing} }} }}", links)

    def _row(self, kind: Any, inside: tuple[Any, ...], links: dict[str, str]) -> str:
        """Selects an object's scalars, and the keys of the objects that it refers to."""
        shapes: dict[str, str] = {}
        parts = []
        for member in self._keys.members(kind):
            selected = []
            for name, field in member.fields.items():
                if (inner := self._value(member, name, (*inside, member))) is None:
                    continue
                # Members may not select different things under one name.
                is_shared = (
                    shapes.setdefault(name, f"{field.type}{inner}") == f"{field.type}{inner}"
                )
                alias = name if is_shared else f"{member.name}_{name}"
                selected.append(f"{alias}: {name}{inner}")
                target = get_named_type(field.type)
                if not is_list(field.type) and target in self._lists and self._is_linkable(target):
                    links[alias] = target.name
            text = " ".join(selected) or "__typename"
            parts.append(text if member is kind else f"... on {member.name} {{ {text} }}")
        return " ".join(["__typename"] * is_abstract_type(kind) + parts)

    def _is_linkable(self, kind: Any) -> bool:
        return not is_abstract_type(kind) and bool(self._keys.of(kind))

    def _value(self, owner: Any, name: str, inside: tuple[Any, ...]) -> str | None:
        """The selections of one field, in braces. None if it is not read."""
        field = owner.fields[name]
        item = listed_type(field)
        kind = item or get_named_type(field.type)
        if kind is self._root or (item and self._refers_back(item, owner)):
            return None
        is_object = bool(fields_of(kind)) or is_abstract_type(kind)
        key = self._keys.of(kind) if is_object else ()
        is_too_deep = is_object and not key and (kind in inside or len(inside) > _EMBEDDED_LEVELS)
        if _obstacle(field) or is_too_deep:
            self.left_out.add(f"{owner.name}.{name}")
            return None
        if not is_object:
            return ""
        if key:
            self.left_out.update(member.name for member in self._keys.members(kind))
        inner = self._key(kind, key) if key else self._row(kind, inside, {})
        return f" {{ {_listing(field, inner)} }}"

    def _key(self, kind: Any, key: tuple[str, ...]) -> str:
        text, keys = " ".join(key), self._keys
        if not is_abstract_type(kind):
            return text
        kinds = [keys.node] if keys.is_node(kind) and key == (keys.node_id,) else keys.members(kind)
        return "__typename " + " ".join(f"... on {one.name} {{ {text} }}" for one in kinds)

    def _refers_back(self, item: Any, owner: Any) -> bool:
        """Whether the owner's lists of a model only repeat the references in that model's rows."""
        lists = {_stem(n) for n, f in owner.fields.items() if listed_type(f) is item}
        back = [f for f in fields_of(item).values() if not is_list(f.type) and not _obstacle(f)]
        links = sum(get_named_type(field.type) is owner for field in back)
        return item in self._lists and len(lists) <= links


def _obstacle(field: GraphQLField) -> str | None:
    paging = paging_of(field)
    ours = (paging.size, paging.start) if paging else ()
    if required := [n for n, a in field.args.items() if is_required_argument(a) and n not in ours]:
        return f"requires {' and '.join(required)}"
    if words := unknown_paging(field):
        return f"is paged by {' and '.join(words)}, which graphferry cannot follow"
    return None


def _stem(name: str) -> str:
    """What the several forms of one list share, such as `films` and `filmsConnection`."""
    return re.sub("_?(Connection|List|Aggregate)$", "", name, flags=re.IGNORECASE)


def _is_relay(field: GraphQLField) -> bool:
    return bool((paging := paging_of(field)) and paging.is_relay)


def _listing(field: GraphQLField, row: str, *, has_edges: bool = True) -> str:
    """Wraps a row's selections in the `nodes` or `edges` of a connection."""
    paging = paging_of(field)
    if not (paging and paging.holders):
        return row
    holder, own = paging.holders[0], _edge_fields(field) if has_edges else []
    if "node" in _edge(field) and (own or holder == "edges"):
        aliased = " ".join(f"edge_{name}: {name}" for name in own)
        return f"edges {{ {aliased} node {{ {row} }} }}"
    return f"{holder} {{ {row} }}"


def _edge(field: GraphQLField) -> dict[str, GraphQLField]:
    return fields_of(lists_in(get_named_type(field.type)).get("edges"))


def _edge_fields(field: GraphQLField) -> list[str]:
    """What a connection's edges say of their own, such as a member's role."""
    edge = _edge(field) if "node" in _edge(field) else {}
    return [name for name, own in edge.items() if name != "cursor" and _is_plain_scalar(own)]


def _is_plain_scalar(field: GraphQLField) -> bool:
    kind = get_named_type(field.type)
    return not (fields_of(kind) or is_abstract_type(kind) or _obstacle(field))
