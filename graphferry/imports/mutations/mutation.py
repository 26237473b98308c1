"""Validates a task's mutation, and builds the request for a batch."""

import re
from dataclasses import replace
from typing import Any

import graphql
import msgspec
from graphql import GraphQLSchema, OperationDefinitionNode, VariableDefinitionNode

from graph_core import exact_json
from graph_core.dialects.user_query import validate_query
from graph_core.errors import ConfigError, suggestion
from graph_core.exact_json import JsonObject
from graphferry.imports.job import Options
from graphferry.imports.mutations import syntax_tree as tree
from graphferry.imports.mutations.replies import ReplyCheck
from graphferry.imports.mutations.syntax_tree import API_KEY, RECORDS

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
        self.removes = any(_REMOVAL.search(call.name.value) for call in tree.calls_in(document))
        """Whether it seems to delete, judging by the names of its fields."""
        self.variable = self._data_variable(own, is_upload)
        self._wrapper = "" if self.variable == RECORDS and RECORDS not in own else wrapper

        places = tree.variable_types(document, schema) if schema else {}
        typed = {n: places[n] for n in sorted(self.placeholders - own.keys()) if places.get(n)}
        self._inline = self.placeholders - typed.keys() - own.keys()
        definitions = (*own.values(), *(_definition(name, kind) for name, kind in typed.items()))
        declared = replace(operation, variable_definitions=definitions)
        others = (d for d in document.definitions if d is not operation)
        document = replace(document, definitions=(declared, *others))

        self.record_type: Any = None
        if schema:
            validate_query(tree.with_literals(document, dict.fromkeys(self._inline)), schema)
            types = typed | {n: graphql.type_from_ast(schema, d.type) for n, d in own.items()}
            if self.variable and not is_upload:
                self.record_type = self._record_type_in(types.get(self.variable))
        self.reply_check = ReplyCheck(document, schema, options)
        self._document = self.reply_check.document
        self._query = graphql.print_ast(self._document)

    @property
    def inlines_records(self) -> bool:
        return RECORDS in self._inline

    @property
    def may_remove(self) -> bool:
        return self.removes or not self.variable

    def request(self, records: bytes | None, api_key: str | None) -> JsonObject:
        """Builds the body of a request. `records` is a JSON list, or None for an upload."""
        values: JsonObject = {API_KEY: api_key} if API_KEY in self.placeholders else {}
        if self.variable:
            embed = exact_json.decode if self.inlines_records else msgspec.Raw
            listed = records and embed(records)
            values[self.variable] = {self._wrapper: listed} if self._wrapper and records else listed
        if not self._inline:
            return {"query": self._query, "variables": values}
        literals = {name: values.pop(name) for name in self._inline}
        query = graphql.print_ast(tree.with_literals(self._document, literals))
        return {"query": query, "variables": values}

    def _data_variable(self, own: dict[str, VariableDefinitionNode], is_upload: bool) -> str | None:
        """The variable that takes the records, or the file."""
        if is_upload and (not own or RECORDS in self.placeholders):
            raise ConfigError("An upload needs a variable, as in `mutation ($file: Upload!)`.")
        chosen = "file" if is_upload and "file" in own else next(iter(own), None)
        chosen = RECORDS if RECORDS in self.placeholders else chosen
        for name, definition in own.items():
            is_required = isinstance(definition.type, graphql.NonNullTypeNode)
            if name != chosen and is_required and not definition.default_value:
                raise ConfigError(f"Only ${chosen} is filled, so ${name} needs a default value.")
        return chosen

    def _record_type_in(self, given: Any) -> Any:
        """The type of one record, given the variable's type. None if any value is allowed."""
        name, holder = f"${self.variable}", graphql.get_nullable_type(given)
        fields = holder.fields if isinstance(holder, graphql.GraphQLInputObjectType) else {}
        if self._wrapper and not _takes_anything(holder):
            if self._wrapper not in fields:
                raise ConfigError(
                    f"queryVariables is {self._wrapper}, but {name} is {given}, which has no such "
                    f"field.{suggestion(self._wrapper, fields)}"
                )
            for other, field in fields.items():
                if other != self._wrapper and graphql.is_required_input_field(field):
                    raise ConfigError(f"{holder} requires {other}. Write it into the mutation.")
            name, given, fields = f"{name}.{self._wrapper}", fields[self._wrapper].type, {}
            holder = graphql.get_nullable_type(given)
        if isinstance(holder, graphql.GraphQLList):
            return holder.of_type
        if _takes_anything(holder):
            return None
        lists = [n for n, field in fields.items() if str(field.type).startswith("[")]
        hint = f" Set queryVariables to {' or '.join(lists)}." if lists else ""
        raise ConfigError(f"{name} is {given}, which takes no list of records.{hint}")


def _takes_anything(given: Any) -> bool:
    is_custom = graphql.is_scalar_type(given) and not graphql.is_specified_scalar_type(given)
    return given is None or is_custom


def _definition(name: str, kind: Any) -> VariableDefinitionNode:
    variable = graphql.VariableNode(name=graphql.NameNode(value=name))
    type_node = graphql.parse_type(str(kind), no_location=True)
    return VariableDefinitionNode(variable=variable, type=type_node)
