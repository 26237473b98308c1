"""A user's query: parsed, validated, and with its fragments and directives worked out."""

from collections.abc import Callable, Iterator
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    GraphQLSchema,
    NoUnusedFragmentsRule,
    NoUnusedVariablesRule,
    OperationDefinitionNode,
    OperationType,
    SelectionNode,
    SelectionSetNode,
    TypeInfo,
    TypeInfoVisitor,
    Visitor,
    parse,
    specified_rules,
    validate,
    value_from_ast_untyped,
    visit,
)

from graph_core.errors import ConfigError

MAX_QUERY_TOKENS = 50_000
_RULES = [r for r in specified_rules if r not in (NoUnusedFragmentsRule, NoUnusedVariablesRule)]


def parse_query(text: str) -> DocumentNode:
    try:
        return parse(text, max_tokens=MAX_QUERY_TOKENS)
    except GraphQLError as error:
        raise _invalid(error) from None
    except RecursionError:
        raise ConfigError("The query is nested too deeply.") from None


def validate_query(document: DocumentNode, types: GraphQLSchema) -> None:
    for error in validate(types, document, _RULES):
        raise _invalid(error)


def selected_fields(document: DocumentNode, types: GraphQLSchema) -> list[str]:
    """Each as `Type.field`."""
    place, found = TypeInfo(types), []

    class Fields(Visitor):
        def enter_field(self, node: FieldNode, *_: Any) -> None:
            found.append(f"{place.get_parent_type()}.{node.name.value}")

    visit(document, TypeInfoVisitor(place, Fields()))
    return found


def _invalid(error: GraphQLError) -> ConfigError:
    at = "".join(f" at line {p.line}, column {p.column}" for p in (error.locations or [])[:1])
    return ConfigError(f"The query is invalid{at}: {error.message}")


class Operation:
    """The one query of a valid document."""

    def __init__(self, document: DocumentNode) -> None:
        operations = [d for d in document.definitions if isinstance(d, OperationDefinitionNode)]
        if [operation.operation for operation in operations] != [OperationType.QUERY]:
            raise ConfigError("The query must hold one query operation and no other operation.")
        [self.node] = operations
        self.fragments = {
            d.name.value: d for d in document.definitions if isinstance(d, FragmentDefinitionNode)
        }
        self.variables: dict[str, Any] = {}
        for definition in self.node.variable_definitions or ():
            name = definition.variable.name.value
            if definition.default_value is None:
                raise ConfigError(f"The query's variable ${name} has no value. Give it a default.")
            self.variables[name] = value_from_ast_untyped(definition.default_value)

    def arguments(self, field: FieldNode) -> dict[str, Any]:
        """The values of those that are not null."""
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
        """What a server would collect at one level. A fragment counts once, however often named."""
        spread = set() if spread is None else spread
        for selection in selections.selections:
            if self._is_skipped(selection):
                continue
            if isinstance(selection, FieldNode):
                yield selection
                continue
            fragment: Any = selection
            if isinstance(selection, FragmentSpreadNode):
                if selection.name.value in spread:
                    continue
                spread.add(selection.name.value)
                fragment = self.fragments[selection.name.value]
            if not fragment.type_condition or is_of_type(fragment.type_condition.name.value):
                yield from self.fields(fragment.selection_set, is_of_type, spread)

    def _is_skipped(self, selection: SelectionNode) -> bool:
        return any(
            (directive.name.value, value_from_ast_untyped(argument.value, self.variables))
            in (("skip", True), ("include", False))
            for directive in selection.directives or ()
            for argument in directive.arguments or ()
        )
