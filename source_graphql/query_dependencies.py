"""Whether a query depends on other rows, which can change without moving its cursor."""

from typing import Any

from graphql import SelectionSetNode, get_named_type

from graph_core.dialects.interface import Graph
from graph_core.dialects.user_query import Operation, reply_name
from graph_core.model.schema import Model, Schema


def reads_other_rows(graph: Graph, query: str) -> bool:
    """Whether the query selects or filters by values of rows other than its own model's.

    A reference's key does not count: if that changes, so does the row that holds the reference.
    """
    document, types = graph.typed_query(query)
    operation, seen = Operation(document), set[tuple[int, bool]]()

    def within(kind: Any, selections: SelectionSetNode, *, is_target: bool) -> bool:
        # Fragments that spread one another would be visited exponentially often.
        if (id(selections), is_target) in seen:
            return False
        seen.add((id(selections), is_target))
        model = graph.schema.models.get(kind.name)
        for node in operation.fields(selections):
            if (field := kind.fields.get(node.name.value)) is None:
                continue
            names = {node.name.value, reply_name(node)}
            if model and is_target and names.isdisjoint((*model.key, "id")):
                return True
            if not node.selection_set or (model and names & {*model.fields, "metadata"}):
                continue
            if model and names.isdisjoint(model.references):
                return True
            inner, where = get_named_type(field.type), operation.arguments(node).get("where")
            if where and _tests_other_rows(graph.schema, graph.schema.models[inner.name], where):
                return True
            if within(inner, node.selection_set, is_target=bool(model)):
                return True
        return False

    return within(types.query_type, operation.node.selection_set, is_target=False)


def _tests_other_rows(schema: Schema, model: Model, where: Any, *, is_target: bool = False) -> bool:
    if type(where) is list:
        return any(_tests_other_rows(schema, model, part, is_target=is_target) for part in where)
    columns = {reference.column for reference in model.references.values()}
    for name, operand in where.items() if type(where) is dict else ():
        if name in ("_and", "_or", "_not"):
            found = _tests_other_rows(schema, model, operand, is_target=is_target)
        elif is_target and name not in (*model.key, "id"):
            found = True
        elif reference := model.references.get(name):
            target = schema.models[reference.model]
            found = _tests_other_rows(schema, target, operand, is_target=True)
        else:
            found = name not in model.fields and name not in columns
        if found:
            return True
    return False
