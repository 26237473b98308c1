"""Parses and validates a request, and lists the fields that it selects with their arguments."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import graphql
from graphql import DocumentNode, FieldNode, GraphQLField, GraphQLSchema, OperationDefinitionNode

from graph_core.exact_json import JsonObject
from graphferry.local_graph.errors import QueryError, StatusError
from graphferry.local_graph.graphql import inputs

MAX_TOKENS = 1_000_000
MAX_DEPTH = 30
MAX_FIELDS = 100_000
# Faros's writer sends this without declaring it, to ask for the primary database.
_TOLERATED_VARIABLE = "noStaleReads"
# Values are checked when they are used, by the same code for literals and variables.
_RULES = [rule for rule in graphql.specified_rules if rule is not graphql.ValuesOfCorrectTypeRule]


@dataclass(frozen=True)
class Selection:
    """One selected field, with its arguments and the fields selected inside it."""

    alias: str
    name: str
    definition: GraphQLField
    arguments: JsonObject
    children: list["Selection"]
    parent_type: str


@dataclass(frozen=True)
class Operation:
    """A query or a mutation, with its fragments, directives and variables applied."""

    writes: bool
    roots: list[Selection]


def validated(schema: GraphQLSchema, text: str) -> DocumentNode:
    try:
        document = graphql.parse(
            text, no_location=True, max_tokens=MAX_TOKENS, allow_empty_selection_sets=False
        )
    except graphql.GraphQLSyntaxError as error:
        if "Parsing aborted" in error.message:
            raise StatusError(413, error.message.removeprefix("Syntax Error: ")) from None
        raise QueryError(f"not a valid graphql query. {error.message}") from None
    for problem in graphql.validate(schema, document, _RULES, max_errors=1):
        raise QueryError(problem.message)
    return document


def operation_of(
    schema: GraphQLSchema, document: DocumentNode, name: str | None, variables: JsonObject
) -> Operation:
    node = graphql.get_operation_ast(document, name)
    if node is None:
        raise QueryError("operationName must name exactly one of the document's operations")
    others = (d for d in document.definitions if isinstance(d, graphql.FragmentDefinitionNode))
    fragments = {fragment.name.value: fragment for fragment in others}
    selector = _Selector(schema, fragments, _variables(schema, node, variables))
    roots = selector.select(schema.get_root_type(node.operation), [node], "$", 0)
    return Operation(node.operation is graphql.OperationType.MUTATION, roots)


def _variables(
    schema: GraphQLSchema, operation: OperationDefinitionNode, sent: JsonObject
) -> JsonObject:
    declared = {node.variable.name.value: node for node in operation.variable_definitions or ()}
    if unexpected := sent.keys() - declared.keys() - {_TOLERATED_VARIABLE}:
        raise QueryError(f"unexpected variables in variableValues: {', '.join(sorted(unexpected))}")
    variables = dict(sent)
    for name, node in declared.items():
        if name not in sent and node.default_value:
            type_ = graphql.type_from_ast(schema, node.type)
            variables[name] = inputs.literal(node.default_value, type_, {})
        if isinstance(node.type, graphql.NonNullTypeNode) and variables.get(name) is None:
            raise QueryError(f"expecting a value for non-nullable variable: {name}")
    return variables


@dataclass
class _Selector:
    """Applies fragments and directives. With no unions or interfaces, every fragment fits."""

    schema: GraphQLSchema
    fragments: dict[str, graphql.FragmentDefinitionNode]
    variables: JsonObject
    budget: int = MAX_FIELDS

    def select(self, type_: Any, parents: Iterable[Any], path: str, depth: int) -> list[Selection]:
        by_alias: dict[str, list[FieldNode]] = {}
        for parent in parents:
            for node in self._fields(parent):
                by_alias.setdefault((node.alias or node.name).value, []).append(node)
        if by_alias and depth >= MAX_DEPTH:
            raise StatusError(413, f"The query is nested more than {MAX_DEPTH} levels deep.")
        selections = []
        for alias, nodes in by_alias.items():
            name = nodes[0].name.value
            here = f"{path}.selectionSet.{name}"
            field = self.schema.get_field(type_, name)
            assert field is not None
            arguments = self._arguments(field, nodes[0], f"{here}.args")
            children = self.select(graphql.get_named_type(field.type), nodes, here, depth + 1)
            selections.append(Selection(alias, name, field, arguments, children, type_.name))
        return selections

    def _fields(self, parent: Any) -> Iterator[FieldNode]:
        for node in parent.selection_set.selections if parent.selection_set else ():
            # Fragments that spread each other twice make a short query exponentially large.
            self.budget -= 1
            if self.budget < 0:
                raise StatusError(413, f"The query selects more than {MAX_FIELDS:,} fields.")
            if not all(map(self._admits, node.directives or ())):
                continue
            if isinstance(node, FieldNode):
                yield node
            elif isinstance(node, graphql.FragmentSpreadNode):
                yield from self._fields(self.fragments[node.name.value])
            else:
                yield from self._fields(node)

    def _admits(self, directive: graphql.DirectiveNode) -> bool:
        condition = inputs.literals(directive.arguments, {}, self.variables).get("if")
        if type(condition) is not bool:
            raise QueryError(f"@{directive.name.value} expects true or false")
        return condition == (directive.name.value == "include")

    def _arguments(self, field: GraphQLField, node: FieldNode, path: str) -> JsonObject:
        given = inputs.literals(node.arguments, field.args, self.variables)
        return {
            name: inputs.coerce(value, field.args[name].type, f"{path}.{name}")
            for name, value in given.items()
        }
