"""Validates a task's mutation, and builds the request for a batch."""

import re
from dataclasses import replace
from typing import Any

import graphql
import msgspec
from graphql import GraphQLSchema, OperationDefinitionNode, VariableDefinitionNode

from graph_core import exact_json
from graph_core.dialects.user_query import validate_query
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.mutations import variables
from graph_core.mutations.replies import ReplyCheck
from graph_core.mutations.variables import Definitions, Slot
from graphferry.imports import placeholders as tree
from graphferry.imports.job import Options
from graphferry.imports.placeholders import API_KEY, RECORDS

# The short verbs count only as whole words, or addPresets and addDropdowns would match.
_REMOVAL = re.compile(
    "(?i:delete|remove|truncate|purge|destroy)"
    "|((?<![A-Za-z])|(?=[A-Z]))(?i:drop|reset|clear|wipe)(?![a-z])"
)


class Mutation:
    """A parsed mutation, and the variable or placeholder in it that takes the records.

    A placeholder becomes a variable where the schema gives its type, and a literal elsewhere.
    """

    def __init__(
        self,
        text: str,
        wrapper: str = "",
        is_upload: bool = False,
        *,
        schema: GraphQLSchema | None,
        options: Options,
    ) -> None:
        document, self.placeholders = tree.parse_mutation(text)
        operations = [d for d in document.definitions if isinstance(d, OperationDefinitionNode)]
        if len(operations) != 1:
            raise ConfigError("The mutation must hold exactly one operation.")
        [operation] = operations
        own = {d.variable.name.value: d for d in operation.variable_definitions or ()}
        self.text = text

        places = tree.variable_types(document, schema) if schema else {}
        typed = {n: places[n] for n in sorted(self.placeholders - own.keys()) if places.get(n)}
        self._inline = self.placeholders - typed.keys() - own.keys()
        definitions = (*own.values(), *(_definition(name, kind) for name, kind in typed.items()))
        declared = replace(operation, variable_definitions=definitions)
        others = (d for d in document.definitions if d is not operation)
        document = replace(document, definitions=(declared, *others))

        types = dict(typed)
        if schema:
            validate_query(tree.with_literals(document, dict.fromkeys(self._inline)), schema)
            types |= {name: graphql.type_from_ast(schema, d.type) for name, d in own.items()}
        self.slot = (
            _upload_slot(own, self.placeholders)
            if is_upload
            else _records_slot(own, types, wrapper, is_inline=RECORDS in self.placeholders)
        )
        self.reply_check = ReplyCheck(
            document, schema, options.failure_fields, options.status_types
        )
        self.removes = any(_REMOVAL.search(call.name.value) for call in self.reply_check.calls)
        """Whether it seems to delete, judging by the names of its fields."""
        self._document = self.reply_check.document
        self._query = graphql.print_ast(self._document)

    @property
    def inlines_records(self) -> bool:
        return RECORDS in self._inline

    @property
    def takes_one(self) -> bool:
        return bool(self.slot and not self.slot.takes_list)

    @property
    def may_remove(self) -> bool:
        return self.removes or not self.slot

    def request(self, records: bytes | None, api_key: str | None) -> JsonObject:
        """Builds the body of a request. `records` is a JSON list, or None for an upload."""
        values: JsonObject = {API_KEY: api_key} if API_KEY in self.placeholders else {}
        if self.slot:
            embed = exact_json.decode if self.inlines_records or self.takes_one else msgspec.Raw
            listed: Any = records and embed(records)
            values |= self.slot.filled(listed[0] if self.takes_one else listed)
        if not self._inline:
            return {"query": self._query, "variables": values}
        literals = {name: values.pop(name) for name in self._inline}
        query = graphql.print_ast(tree.with_literals(self._document, literals))
        return {"query": query, "variables": values}


def _upload_slot(own: Definitions, placeholders: set[str]) -> Slot:
    if not own or RECORDS in placeholders:
        raise ConfigError("An upload needs a variable, as in `mutation ($file: Upload!)`.")
    chosen = "file" if "file" in own else next(iter(own))
    _check_others(chosen, own)
    return Slot((chosen,), True)


def _records_slot(
    own: Definitions, types: dict[str, Any], wrapper: str, *, is_inline: bool
) -> Slot | None:
    """Where the records go. None if the mutation has no place for them."""
    if is_inline:
        chosen, wrapper = RECORDS, wrapper if RECORDS in own else ""
    elif not own:
        return None
    else:
        chosen = next(iter(own))
        # Without a schema, only the way in which the variable's type is written can tell.
        written, kind = graphql.print_ast(own[chosen].type).removesuffix("!"), types.get(chosen)
        if not (wrapper or written.startswith("[")):
            is_scalar = written in graphql.specified_scalar_types
            is_enum = graphql.is_enum_type(graphql.get_nullable_type(kind))
            if is_scalar or is_enum or variables.required_besides(chosen, own):
                return variables.by_name(own, types)
            if kind is None and written.lower().endswith("input"):
                return Slot((chosen,), False)
    _check_others(chosen, own)
    return variables.in_variable(chosen, types.get(chosen), wrapper)


def _check_others(chosen: str, own: Definitions) -> None:
    for name in variables.required_besides(chosen, own):
        raise ConfigError(f"Only ${chosen} is filled, so ${name} needs a default value.")


def _definition(name: str, kind: Any) -> VariableDefinitionNode:
    variable = graphql.VariableNode(name=graphql.NameNode(value=name))
    type_node = graphql.parse_type(str(kind), no_location=True)
    return VariableDefinitionNode(variable=variable, type=type_node)
