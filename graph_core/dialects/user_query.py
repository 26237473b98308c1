"""Parses, validates, walks and rewrites a user's GraphQL query."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import graphql
from graphql import DocumentNode, FieldNode, GraphQLSchema, SelectionSetNode, value_from_ast_untyped

from graph_core.errors import ConfigError

MAX_QUERY_TOKENS = 50_000
_TOLERATED = (graphql.NoUnusedFragmentsRule, graphql.NoUnusedVariablesRule)
_RULES = [rule for rule in graphql.specified_rules if rule not in _TOLERATED]


def parse_query(text: str) -> DocumentNode:
    try:
        return graphql.parse(text, max_tokens=MAX_QUERY_TOKENS)
    except graphql.GraphQLError as error:
        raise _invalid(error) from None
    except RecursionError:
        raise ConfigError("The query is nested too deeply.") from None


def validate_query(document: DocumentNode, types: GraphQLSchema) -> None:
    for error in graphql.validate(types, document, _RULES):
        raise _invalid(error)


def selected_fields(document: DocumentNode, types: GraphQLSchema) -> list[str]:
    """Lists every field that a query selects, as `Type.field`."""
    found: list[str] = []
    rewrite(document, "field", lambda node, of: found.append(f"{of}.{node.name.value}"), types)
    return found


def rewrite(
    document: DocumentNode,
    kind: str,
    change: Callable[[Any, Any], Any],
    types: GraphQLSchema | None = None,
) -> Any:
    """Returns the document with each node of a kind replaced by `change(node, parent type)`.

    Inner nodes come first. A result of None keeps the node. The parent type needs `types`.
    """
    visitor, place = graphql.Visitor(), types and graphql.TypeInfo(types)
    setattr(visitor, f"leave_{kind}", lambda n, *_: change(n, place and place.get_parent_type()))
    return graphql.visit(document, graphql.TypeInfoVisitor(place, visitor) if place else visitor)


def reply_name(field: FieldNode) -> str:
    """The name that a field has in the reply: its alias, if it has one."""
    return (field.alias or field.name).value


def is_list(kind: Any) -> bool:
    """Whether a GraphQL type is a list, nullable or not."""
    return graphql.is_list_type(graphql.get_nullable_type(kind))


def _invalid(error: graphql.GraphQLError) -> ConfigError:
    at = "".join(f" at line {p.line}, column {p.column}" for p in (error.locations or [])[:1])
    return ConfigError(f"The query is invalid{at}: {error.message}")


class Operation:
    """A valid document's only query, with its fragments and its variables' defaults."""

    def __init__(self, document: DocumentNode, given: dict[str, Any] | None = None) -> None:
        """Unless the values of the variables are `given`, each must have a default."""
        operations, self.fragments = [], {}
        for part in document.definitions:
            if isinstance(part, graphql.OperationDefinitionNode):
                operations.append(part)
            elif isinstance(part, graphql.FragmentDefinitionNode):
                self.fragments[part.name.value] = part
        if [operation.operation for operation in operations] != [graphql.OperationType.QUERY]:
            raise ConfigError("The query must hold one query operation and no other operation.")
        [self.node] = operations
        self.variables: dict[str, Any] = {}
        for definition in self.node.variable_definitions or ():
            name = definition.variable.name.value
            default = definition.default_value
            if default is None and given is None:
                raise ConfigError(f"The query's variable ${name} has no value. Give it a default.")
            self.variables[name] = (given or {}).get(
                name, default and value_from_ast_untyped(default)
            )

    def arguments(self, field: FieldNode) -> dict[str, Any]:
        """Returns the values of a field's non-null arguments."""
        given = (
            (a.name, value_from_ast_untyped(a.value, self.variables)) for a in field.arguments or ()
        )
        return {name.value: value for name, value in given if value is not None}

    def fields(
        self,
        selections: SelectionSetNode,
        is_of_type: Callable[[str], bool] = bool,
        spread: set[str] | None = None,
    ) -> Iterator[FieldNode]:
        """Yields the fields at one level, expanding each fragment once and applying directives."""
        spread = set() if spread is None else spread
        for selection in selections.selections:
            if self.is_skipped(selection):
                continue
            if isinstance(selection, FieldNode):
                yield selection
                continue
            fragment: Any = selection
            if isinstance(selection, graphql.FragmentSpreadNode):
                if selection.name.value in spread:
                    continue
                spread.add(selection.name.value)
                fragment = self.fragments[selection.name.value]
            if not fragment.type_condition or is_of_type(fragment.type_condition.name.value):
                yield from self.fields(fragment.selection_set, is_of_type, spread)

    def merged_fields(
        self, sets: Iterable[SelectionSetNode], is_of_type: Callable[[str], bool] = bool
    ) -> dict[str, list[FieldNode]]:
        """Groups the fields of one level by their name in the reply, as GraphQL merges them."""
        by_name: dict[str, list[FieldNode]] = {}
        for node in (node for selections in sets for node in self.fields(selections, is_of_type)):
            by_name.setdefault(reply_name(node), []).append(node)
        return by_name

    def is_skipped(self, selection: graphql.SelectionNode) -> bool:
        return any(
            (directive.name.value, value_from_ast_untyped(argument.value, self.variables))
            in (("skip", True), ("include", False))
            for directive in selection.directives or ()
            for argument in directive.arguments or ()
        )
