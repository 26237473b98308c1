"""The two kinds of query, generated and the user's, as one root field ready for paging."""

from dataclasses import dataclass, replace
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    GraphQLSchema,
    OperationDefinitionNode,
    SelectionSetNode,
    parse,
)

from graph_core.errors import ConfigError
from graph_core.query_text import Operation, validate_query
from graph_core.schema import REFRESHED_AT, Model, Schema

_BY_ID = ({"id": "asc"}, [{"id": "asc"}])


@dataclass(frozen=True)
class Query:
    operation: OperationDefinitionNode
    root: FieldNode
    fragments: tuple[FragmentDefinitionNode, ...] = ()
    limit: int | None = None


def generated_query(schema: Schema, model: Model, *, keys_only: bool) -> Query:
    names = model.key if keys_only else [*model.fields, *model.references]
    selection = " ".join(_selection(schema, model, n, ()) for n in names if n != REFRESHED_AT)
    return _query_in(parse(f"query read {{ {model.name} {{ {selection} }} }}", no_location=True))


def _selection(schema: Schema, model: Model, name: str, within: tuple[str, ...]) -> str:
    if name not in model.references:
        return name
    target = schema.models[model.references[name].model]
    if not target.key or target.name in within:
        raise ConfigError(
            f"{model.name}.{name} refers to {target.name}, which has no natural key that another "
            "graph could resolve. Leave the referring model out with --exclude-models."
        )
    parts = (_selection(schema, target, part, (*within, target.name)) for part in target.key)
    return f"{name} {{ {' '.join(parts)} }}"


def user_query(document: DocumentNode, types: GraphQLSchema, schema: Schema) -> Query:
    validate_query(document, types)
    query = _query_in(document)
    if query.root.name.value not in schema.models:
        raise ConfigError(
            f"The query cannot be paginated: {query.root.name.value} is not a model's list of rows."
        )
    return query


def _query_in(document: DocumentNode) -> Query:
    operation = Operation(document)
    fields = operation.fields(operation.node.selection_set)
    roots = [root for root in fields if root.name.value != "__typename"]
    names = sorted({(root.alias or root.name).value for root in roots})
    if len(names) != 1:
        raise ConfigError(
            f"The query must read one model, but its root has {', '.join(names) or 'no field'}. "
            "Run one copy for each, or use models_filter."
        )
    # GraphQL merges fields of one name, and validation has shown that their arguments agree.
    selections = tuple(s for r in roots if r.selection_set for s in r.selection_set.selections)
    given = operation.arguments(roots[0])
    arguments = tuple(a for a in roots[0].arguments or () if a.name.value in given)
    root = replace(
        roots[0], arguments=arguments, selection_set=SelectionSetNode(selections=selections)
    )
    return Query(operation.node, root, tuple(operation.fragments.values()), _limit(root, given))


def _limit(root: FieldNode, given: dict[str, Any]) -> int | None:
    """Refuses the arguments that pages in id order would silently change."""
    for name, value in given.items():
        is_harmless = not value or (name == "order_by" and value in _BY_ID)
        if name not in ("where", "limit") and not is_harmless:
            raise ConfigError(
                f"The query cannot be paginated with `{name}` on {root.name.value}, since pages "
                "follow id order. Remove it, and choose the rows with `where`."
            )
    limit: int | None = given.get("limit")
    if limit is not None and limit < 0:
        raise ConfigError("The query's `limit` is negative.")
    return limit
