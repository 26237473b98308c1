"""Fills a mutation's placeholders in its syntax tree, so that no value is pasted into its text."""

import re
from decimal import Decimal
from typing import Any

import graphql
from graphql import DocumentNode, NameNode, TokenKind, TypeInfo, ValueNode, Visitor

from graph_core.dialects.user_query import parse_query
from graph_core.errors import ConfigError, suggestion

RECORDS, API_KEY = "resource_list", "apiKey"
_PLACEHOLDER = re.compile(r"\$\{(\w+)\}")
_NAME = re.compile(r"[_A-Za-z][_0-9A-Za-z]*")


def parse_mutation(text: str) -> tuple[DocumentNode, set[str]]:
    """Parses a mutation, reading each `${name}` as a variable. Also returns those names."""
    lexer, names, characters = graphql.Lexer(graphql.Source(text)), set(), list(text)
    try:
        while (token := lexer.advance()).kind != TokenKind.EOF:
            if token.kind == TokenKind.DOLLAR and (found := _PLACEHOLDER.match(text, token.start)):
                if found[1] not in (RECORDS, API_KEY):
                    hint = suggestion(found[1], (RECORDS, API_KEY))
                    raise ConfigError(f"There is no placeholder {found[0]}.{hint}")
                names.add(found[1])
                characters[found.start() + 1] = characters[found.end() - 1] = " "
            elif token.kind in (TokenKind.STRING, TokenKind.BLOCK_STRING):
                for name in {RECORDS, API_KEY} & {*_PLACEHOLDER.findall(token.value or "")}:
                    raise ConfigError(f"${{{name}}} is inside a string. Take the quotes away.")
    except graphql.GraphQLError:
        pass  # The parser says the same, with its place.
    return parse_query("".join(characters)), names


def variable_types(document: DocumentNode, schema: graphql.GraphQLSchema) -> dict[str, Any]:
    """The type that each variable's place takes. None inside a custom scalar, or if they differ."""
    info, found = TypeInfo(schema), dict[str, Any]()

    class Finder(Visitor):
        def enter_variable(self, node: graphql.VariableNode, *_: Any) -> None:
            here = info.get_input_type()
            is_same = str(found.get(node.name.value, here)) == str(here)
            found[node.name.value] = here if is_same else None

    graphql.visit(document, graphql.TypeInfoVisitor(info, Finder()))
    return found


def with_literals(document: DocumentNode, values: dict[str, Any]) -> DocumentNode:
    class Filler(Visitor):
        def leave_variable(self, node: graphql.VariableNode, *_: Any) -> ValueNode | None:
            return literal(values[node.name.value]) if node.name.value in values else None

    result: DocumentNode = graphql.visit(document, Filler())
    return result


def literal(value: Any) -> ValueNode:
    """Converts a value to a GraphQL literal. Raises ValueError for a key that is no valid name."""
    match value:
        case None:
            return graphql.NullValueNode()
        case bool():
            return graphql.BooleanValueNode(value=value)
        case int():
            return graphql.IntValueNode(value=str(value))
        case Decimal():
            return graphql.FloatValueNode(value=str(value))
        case list():
            return graphql.ListValueNode(values=tuple(map(literal, value)))
        case dict():
            return graphql.ObjectValueNode(fields=tuple(_field(*item) for item in value.items()))
    return graphql.StringValueNode(value=value)


def _field(name: str, value: Any) -> graphql.ObjectFieldNode:
    if not _NAME.fullmatch(name):
        raise ValueError(f"the key {name} cannot be written inline. Give the mutation a variable.")
    return graphql.ObjectFieldNode(name=NameNode(value=name), value=literal(value))
