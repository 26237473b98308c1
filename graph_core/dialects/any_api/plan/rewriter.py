"""Writes a query out again with what paging needs: sizes, cursors, `pageInfo` and ids.

All that it adds has an alias that starts with HELPER, and is taken out of the rows again.
"""

from collections.abc import Iterable
from typing import Any

import graphql
from graphql import is_abstract_type, print_ast

from graph_core.dialects.any_api.plan.paging import fields_of
from graph_core.dialects.any_api.plan.selection import HELPER, Query, Selected
from graph_core.dialects.nested_lists import PROBE
from graph_core.exact_json import JsonObject

PAGE, TOTAL, CURSORS = f"{HELPER}Page", f"{HELPER}Total", f"{HELPER}Cursors"
TYPE, NODE_ID, BEFORE = f"{HELPER}Type", f"{HELPER}Id", f"{HELPER}Before"
DEFAULT_SIZE = 100
"""The page size of a list inside a row, or of one whose rows hold lists."""

Position = str | int | None
"""A cursor or an offset. None is where the query itself starts."""


def page_size(selected: Selected, default: int = DEFAULT_SIZE) -> int:
    assert selected.paging
    given = selected.arguments.get(selected.paging.size)
    return max(min(selected.limit, default) if selected.limit is not None else given or default, 1)


def largest_size(selected: Selected, own: int | None = None) -> int:
    """The largest page size of a field and of all inside it."""
    own = own or (page_size(selected) if selected.paging else 1)
    return max([own, *(largest_size(child) for child in selected.children if child.has_paging)])


def needs_positions(selected: Selected) -> bool:
    """Whether lists inside the rows can be continued only through the row's place in this list."""
    item = selected.items[-1]
    return any(c.has_paging for c in item.children) and not item.query.keys.is_node(item.kind)


def total_field(selected: Selected) -> str | None:
    """The field that counts the rows that the list should give, if there is one."""
    assert selected.paging
    if any(map(selected.arguments.get, ("after", "before", "offset", "skip", "start"))):
        return None
    # GitHub's search stops at 1,000 rows, and counts each type in a field of its own.
    by_type = f"{str(selected.arguments.get('type')).lower().partition('_')[0]}Count"
    return selected.paging.total or (by_type if by_type in fields_of(selected.kind) else None)


class Request:
    """One request in the making. No list in it asks for more than `cap` rows."""

    def __init__(self, query: Query, cap: int, *, totals: bool = True) -> None:
        self._query, self._keys, self._cap, self._totals = query, query.keys, cap, totals
        self._declared: dict[str, str] = {}
        self._values: JsonObject = {}
        self._own = {
            part.variable.name.value: part
            for part in query.operation.node.variable_definitions or ()
        }

    def finish(self, body: str, fragments: str = "") -> tuple[str, JsonObject]:
        """Returns the text and the variables. Only those in use may be declared."""
        operation = self._query.operation.node
        name = operation.name.value if operation.name else ""
        directives = " ".join(map(self._printed, operation.directives or ()))
        declared = f"({', '.join(self._declared.values())})" if self._declared else ""
        return f"query {name}{declared} {directives} {{ {body} }} {fragments}", self._values

    def whole(self, main: Selected, size: int, start: Position, *, cursors: bool) -> str:
        """The selections of the whole query, for one page of its main list."""

        def text(field: Selected) -> str:
            if field.path != main.path[: len(field.path)]:
                return self.field(field)
            if field.path == main.path:
                page = self.page(field, total=start is None, cursors=cursors)
                return f"{field.alias}: {self.call(field, size, start)} {{ {page} }}"
            inner = " ".join(within(child.conditions, text(child)) for child in field.children)
            return f"{field.alias}: {self.call(field)} {{ {inner} }}" if field.path else inner

        return text(self._query.root)

    def variable(self, kind: Any, value: Any) -> str:
        name = f"{HELPER}{len(self._declared)}"
        self._declared[name], self._values[name] = f"${name}: {kind}", value
        return f"${name}"

    def call(self, selected: Selected, size: int | None = None, start: Position = None) -> str:
        """A field's name, arguments and directives. With `size`, they ask for one page."""
        node, ours = selected.nodes[0], dict[str, str | None]()
        if size is not None and (paging := selected.paging):
            ours[paging.size] = str(size)
            if not paging.is_relay:
                start = (start or 0) + selected.arguments.get(paging.start, 0)
            if start is not None:
                ours["offset"] = None  # Beside a cursor, it would skip rows on every page.
                ours[paging.start] = self.variable(selected.field.args[paging.start].type, start)
        kept = [self._printed(a) for a in node.arguments or () if a.name.value not in ours]
        arguments = ", ".join(kept + [f"{name}: {v}" for name, v in ours.items() if v])
        directives = [d for d in node.directives or () if d.name.value not in ("skip", "include")]
        words = [f"{selected.name}({arguments})" if arguments else selected.name]
        return " ".join(words + list(map(self._printed, directives)))

    def page(self, selected: Selected, *, total: bool, cursors: bool) -> str:
        """The selections of one page of a list."""
        parts = [self.inside(selected, selected.items)]
        if (paging := selected.paging) and paging.is_relay:
            parts.append(
                f"{PAGE}: pageInfo {{ hasNextPage {'endCursor' * paging.has_end_cursor} }}"
            )
            cursors = cursors or needs_positions(selected) or not paging.has_end_cursor
            if paging.has_cursors and cursors:
                parts.append(f"{CURSORS}: edges {{ cursor }}")
        if paging and total and self._totals and (name := total_field(selected)):
            parts.append(f"{TOTAL}: {name}")
        return " ".join(parts)

    def inside(self, selected: Selected, items: tuple[Selected, ...] = ()) -> str:
        """The selections inside a field. The last of `items` gets its key too."""
        children = selected.children
        if selected.paging:  # What it says of one page would be untrue of the whole list.
            children = [c for c in children if c.name != "pageInfo" or not selected.holders]
        parts = [within(child.conditions, self.field(child, items)) for child in children]
        if selected.last:
            parts.append(f"{BEFORE}: pageInfo {{ hasPreviousPage }}")
        if items and selected is items[-1]:
            parts.append(self.key(selected, only_missing=True))
        if any(child.has_paging for child in children):
            parts += [f"{TYPE}: __typename"] * is_abstract_type(selected.kind)
            if any(map(self._keys.is_node, self._keys.members(selected.kind))):
                parts.append(f"... on {self._keys.node} {{ {NODE_ID}: {self._keys.node_id} }}")
        return " ".join(filter(None, parts)) or "__typename"

    def field(self, selected: Selected, items: tuple[Selected, ...] = ()) -> str:
        if not selected.paging:
            inner = (
                f" {{ {self.inside(selected, items)} }}" if selected.nodes[0].selection_set else ""
            )
            return f"{selected.alias}: {self.call(selected)}{inner}"
        size = min(page_size(selected), self._cap)
        page = self.page(selected, total=True, cursors=False)
        text = f"{selected.alias}: {self.call(selected, size)} {{ {page} }}"
        if selected.paging.is_relay:
            return text
        # Nothing says whether such a list goes on. If it does, the same list one row on is as long.
        rows = within_fields(selected.holders[:1], "__typename")
        return f"{text} {PROBE}{selected.alias}: {self.call(selected, size, 1)} {{ {rows} }}"

    def key(self, item: Selected, *, only_missing: bool = False) -> str:
        """Selects what tells an object from the others in its list."""
        pairs = [p for p in item.key.items() if not only_missing or HELPER in p[1]]
        text = " ".join(f"{alias}: {name}" for name, alias in pairs)
        if not is_abstract_type(item.kind):
            return text
        if not all(name in fields_of(item.kind) for name, _ in pairs):
            by_node = self._keys.is_node(item.kind) and pairs[0][0] == self._keys.node_id
            kinds = (
                [self._keys.node] if by_node and not pairs[1:] else self._keys.members(item.kind)
            )
            text = " ".join(within([kind.name], text) for kind in kinds)
        return f"{TYPE}: __typename {text}"

    def _printed(self, node: graphql.Node) -> str:
        """Prints a part of the user's query, and declares the variables in it."""
        for name in _variables_in(node):
            self._declared[name] = print_ast(self._own[name])
            if name in self._query.variables:
                self._values[name] = self._query.variables[name]
        return print_ast(node)


def within(conditions: Iterable[str], text: str) -> str:
    for name in reversed(list(conditions)):
        text = f"... on {name} {{ {text} }}"
    return text


def within_fields(fields: Iterable[Selected], text: str) -> str:
    for field in reversed(list(fields)):
        text = f"{field.alias}: {field.name} {{ {text} }}"
    return text


def _variables_in(node: Any) -> list[str]:
    if isinstance(node, graphql.VariableNode):
        return [node.name.value]
    parts = (getattr(node, name, None) or () for name in ("arguments", "fields", "values"))
    inner = [child for part in parts for child in part] + [getattr(node, "value", None)]
    return [n for child in inner if isinstance(child, graphql.Node) for n in _variables_in(child)]
