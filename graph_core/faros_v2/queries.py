"""The two kinds of query, generated and the user's, as one root field ready for paging."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    GraphQLSchema,
    InlineFragmentNode,
    NoUnusedFragmentsRule,
    NoUnusedVariablesRule,
    OperationDefinitionNode,
    OperationType,
    SelectionNode,
    SelectionSetNode,
    parse,
    specified_rules,
    validate,
    value_from_ast_untyped,
)

from graph_core.errors import ConfigError
from graph_core.schema import REFRESHED_AT, Model, Schema

MAX_QUERY_TOKENS = 50_000
_RULES = [r for r in specified_rules if r not in (NoUnusedFragmentsRule, NoUnusedVariablesRule)]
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


def parse_query(text: str) -> DocumentNode:
    try:
        return parse(text, max_tokens=MAX_QUERY_TOKENS)
    except GraphQLError as error:
        raise _invalid(error) from None
    except RecursionError:
        raise ConfigError("The query is nested too deeply.") from None


def user_query(document: DocumentNode, types: GraphQLSchema, schema: Schema) -> Query:
    for error in validate(types, document, _RULES):
        raise _invalid(error)
    query = _query_in(document)
    if query.root.name.value not in schema.models:
        raise ConfigError(
            f"The query cannot be paginated: {query.root.name.value} is not a model's list of rows."
        )
    return query


def _invalid(error: GraphQLError) -> ConfigError:
    at = "".join(f" at line {p.line}, column {p.column}" for p in (error.locations or [])[:1])
    return ConfigError(f"The query is invalid{at}: {error.message}")


def _query_in(document: DocumentNode) -> Query:
    operations = [d for d in document.definitions if isinstance(d, OperationDefinitionNode)]
    if [operation.operation for operation in operations] != [OperationType.QUERY]:
        raise ConfigError("The query must hold one query operation and no other operation.")
    [operation] = operations
    fragments = {
        d.name.value: d for d in document.definitions if isinstance(d, FragmentDefinitionNode)
    }
    variables = _defaults(operation)
    roots = list(_included_fields(operation.selection_set, fragments, variables))
    names = sorted({(root.alias or root.name).value for root in roots})
    if len(names) != 1:
        raise ConfigError(
            f"The query must read one model, but its root has {', '.join(names) or 'no field'}. "
            "Run one copy for each, or use models_filter."
        )
    # GraphQL merges fields of one name, and validation has shown that their arguments agree.
    selections = tuple(s for r in roots if r.selection_set for s in r.selection_set.selections)
    arguments = tuple(
        argument
        for argument in roots[0].arguments or ()
        if value_from_ast_untyped(argument.value, variables) is not None
    )
    root = replace(
        roots[0], arguments=arguments, selection_set=SelectionSetNode(selections=selections)
    )
    return Query(operation, root, tuple(fragments.values()), _limit(root, variables))


def _defaults(operation: OperationDefinitionNode) -> dict[str, Any]:
    defaults = {}
    for definition in operation.variable_definitions or ():
        name = definition.variable.name.value
        if definition.default_value is None:
            raise ConfigError(f"The query's variable ${name} has no value. Give it a default.")
        defaults[name] = value_from_ast_untyped(definition.default_value)
    return defaults


def _included_fields(
    selections: SelectionSetNode,
    fragments: dict[str, FragmentDefinitionNode],
    variables: dict[str, Any],
) -> Iterator[FieldNode]:
    for selection in selections.selections:
        if _is_skipped(selection, variables):
            continue
        if isinstance(selection, FragmentSpreadNode):
            inner = fragments[selection.name.value].selection_set
            yield from _included_fields(inner, fragments, variables)
        elif isinstance(selection, InlineFragmentNode):
            yield from _included_fields(selection.selection_set, fragments, variables)
        elif isinstance(selection, FieldNode) and selection.name.value != "__typename":
            yield selection


def _is_skipped(selection: SelectionNode, variables: dict[str, Any]) -> bool:
    return any(
        (directive.name.value, value_from_ast_untyped(argument.value, variables))
        in (("skip", True), ("include", False))
        for directive in selection.directives or ()
        for argument in directive.arguments or ()
    )


def _limit(root: FieldNode, variables: dict[str, Any]) -> int | None:
    """Refuses the arguments that pages in id order would silently change."""
    given = {a.name.value: value_from_ast_untyped(a.value, variables) for a in root.arguments or ()}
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
