"""Parses and validates the user's mutations."""

import re
from typing import Any

import graphql
from graphql import DocumentNode, GraphQLSchema, OperationDefinitionNode, OperationType

from graph_core.dialects.user_query import parse_query, validate_query
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.mutations import variables
from graph_core.mutations.replies import ReplyCheck
from graph_core.mutations.variables import Definitions, Slot

_JSON_SCALAR = re.compile("(?i)json|^any|^map$|^object$|generic")


class Mutation:
    """One valid operation, and the place of the rows in its variables."""

    def __init__(self, document: DocumentNode, types: GraphQLSchema) -> None:
        operation = graphql.get_operation_ast(document)
        assert operation
        own = {d.variable.name.value: d for d in operation.variable_definitions or ()}
        self.slot = _slot(own, {n: graphql.type_from_ast(types, d.type) for n, d in own.items()})
        self.check = ReplyCheck(document, types)
        self._query = graphql.print_ast(self.check.document)
        self.calls = " ".join(call.name.value for call in self.check.calls)
        written = (*own.values(), *(a for call in self.check.calls for a in call.arguments or ()))
        self.arguments = " ".join(map(graphql.print_ast, written))
        """All that decides what it writes, apart from the rows."""

    @property
    def fields(self) -> dict[str, graphql.GraphQLInputField]:
        """The fields of a row. Empty if it takes any JSON."""
        return getattr(graphql.get_named_type(self.slot.record_type), "fields", {})

    def request(self, rows: list[JsonObject]) -> JsonObject:
        filled = self.slot.filled(rows if self.slot.takes_list else rows[0])
        return {"query": self._query, "variables": filled}


def _slot(own: Definitions, types: dict[str, Any]) -> Slot:
    """The first variable takes whole rows if it can, and no other needs a value."""
    if not own:
        raise ConfigError(
            "The mutation has no variable for the rows. Give it one, as in "
            "`mutation ($row: UserInput!) { createUser(input: $row) { id } }`."
        )
    first = next(iter(own))
    named: Any = graphql.get_named_type(types[first])
    is_json = len(own) == 1 and variables.takes_anything(named) and _JSON_SCALAR.search(named.name)
    if is_json:
        return Slot((first,), graphql.is_list_type(graphql.get_nullable_type(types[first])))
    if graphql.is_input_object_type(named) and not variables.required_besides(first, own):
        return variables.in_variable(first, types[first])
    return variables.by_name(own, types)


class MutationFile:
    """One mutation for one model of any name, or several that are named after their models."""

    def __init__(self, text: str, types: GraphQLSchema) -> None:
        try:
            document = parse_query(text)
            operations = [d for d in document.definitions if type(d) is OperationDefinitionNode]
            if {operation.operation for operation in operations} != {OperationType.MUTATION}:
                raise ConfigError("Each operation in the mutation's file must be a `mutation`.")
            if not types.mutation_type:
                raise ConfigError("The API has no mutations, or shows none to this key.")
            validate_query(document, types)
        except ConfigError as error:
            raise ConfigError(str(error).replace("The query", "The mutation", 1)) from None
        self.by_name = {
            name: Mutation(part, types)
            for name, part in graphql.separate_operations(document).items()
        }
