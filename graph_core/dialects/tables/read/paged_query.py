"""Rewrites a query's syntax tree so that it gives one page, keeping the meaning of the rest."""

from dataclasses import replace

from graphql import REMOVE, DocumentNode, SelectionSetNode, parse, print_ast, separate_operations

from graph_core.dialects.tables.bindings import Binding
from graph_core.dialects.tables.read.queries import Query
from graph_core.dialects.user_query import rewrite

# Aliases and variables that a user's query will not have.
CHANGED, WHERE, SIZE = "_ferryAt", "_ferryWhere", "_ferrySize"


def paged(query: Query, binding: Binding, *, stamps_only: bool) -> str:
    """Adds the condition, order, limit, id and cursor that reading one page needs."""
    cursor = binding.model.cursor
    changed = f"{CHANGED}: {cursor}" if cursor else ""
    template = parse(
        f"query(${WHERE}: {binding.where_type}!, ${SIZE}: Int!) {{ {binding.select}("
        f"where: {{_and: [$theirs, ${WHERE}]}}, {binding.order_by}, limit: ${SIZE})"
        f" {{ {binding.ids.selection} {changed} }} }}",
        no_location=True,
    )
    # `$theirs` becomes the query's own `where`, or is removed if it has none.
    where = next((a.value for a in query.root.arguments or () if a.name.value == "where"), REMOVE)
    filled = rewrite(template, "variable", lambda v, _: where if v.name.value == "theirs" else None)
    [frame] = filled.definitions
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
    used: set[str] = set()
    rewrite(needed, "variable", lambda variable, _: used.add(variable.name.value))
    declared = (*(query.operation.variable_definitions or ()), *frame.variable_definitions)
    variables = tuple(d for d in declared if d.variable.name.value in used)
    operation = replace(operation, variable_definitions=variables)
    return print_ast(DocumentNode(definitions=(operation, *needed.definitions[1:])))
