"""Rewrites a query's syntax tree so that it gives one page, keeping the meaning of the rest."""

from dataclasses import replace
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    SelectionSetNode,
    VariableNode,
    Visitor,
    parse,
    separate_operations,
    visit,
)

from graph_core.dialects.tables.bindings import Binding
from graph_core.dialects.tables.read.queries import Query

# Aliases and variables that a user's query will not have.
CHANGED, WHERE, SIZE = "_ferryAt", "_ferryWhere", "_ferrySize"


def paged(query: Query, binding: Binding, *, stamps_only: bool) -> DocumentNode:
    cursor = binding.model.cursor
    changed = f"{CHANGED}: {cursor}" if cursor else ""
    template = parse(
        f"query(${WHERE}: {binding.where_type}!, ${SIZE}: Int!) {{ {binding.select}("
        f"where: {{_and: [$theirs, ${WHERE}]}}, {binding.order_by}, limit: ${SIZE})"
        f" {{ {binding.ids.selection} {changed} }} }}",
        no_location=True,
    )
    [frame] = visit(template, _PutWhere(query.root)).definitions
    [frame_root] = frame.selection_set.selections
    theirs = query.root.selection_set
    selections = (
        *(theirs.selections if theirs and not stamps_only else ()),
        *frame_root.selection_set.selections,
    )
    root = replace(
        query.root,
        arguments=frame_root.arguments,
        selection_set=SelectionSetNode(selections=selections),
    )
    operation = replace(
        query.operation, variable_definitions=(), selection_set=SelectionSetNode(selections=(root,))
    )

    # Servers refuse the fragments and variables that the rewrite has left unused.
    [needed] = separate_operations(DocumentNode(definitions=(operation, *query.fragments))).values()
    used = _VariableNames()
    visit(needed, used)
    declared = (*(query.operation.variable_definitions or ()), *frame.variable_definitions)
    variables = tuple(d for d in declared if d.variable.name.value in used.names)
    operation = replace(operation, variable_definitions=variables)
    return DocumentNode(definitions=(operation, *needed.definitions[1:]))


class _PutWhere(Visitor):
    """Replaces `$theirs` with a field's own `where`, or removes it if there is none."""

    def __init__(self, field: FieldNode) -> None:
        super().__init__()
        given = (a.value for a in field.arguments or () if a.name.value == "where")
        self._where = next(given, None)

    def leave_variable(self, node: VariableNode, *_: Any) -> Any:
        return (self._where or self.REMOVE) if node.name.value == "theirs" else None


class _VariableNames(Visitor):
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def enter_variable(self, node: VariableNode, *_: Any) -> None:
        self.names.add(node.name.value)
