"""Prepares a query, generated or the user's, as one root field that can be paginated."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import graphql
from graphql import DocumentNode, FieldNode, GraphQLSchema, NameNode, SelectionSetNode

from graph_core.dialects.interface import Condition
from graph_core.dialects.nested_lists import PROBE, probe_arguments
from graph_core.dialects.tables.api import Api
from graph_core.dialects.tables.bindings import Binding
from graph_core.dialects.tables.read.ids_to_keys import ReferenceKeys
from graph_core.dialects.user_query import Operation, is_list, reply_name, rewrite, validate_query
from graph_core.errors import ConfigError

_ANYTHING = SelectionSetNode(selections=(FieldNode(name=NameNode(value="__typename")),))


@dataclass(frozen=True)
class Query:
    """A query that reads one model through one root field."""

    model: str
    operation: graphql.OperationDefinitionNode
    root: FieldNode
    fragments: tuple[graphql.FragmentDefinitionNode, ...] = ()
    limit: int | None = None
    where: Condition | None = None
    """A condition that a generated query's rows must meet."""
    reference_keys: ReferenceKeys | None = None
    """Set if the query selects references as ids, to replace those ids with keys."""
    raw_keys: bool = False
    """Those keys stay `Raw` JSON."""
    marks_phantoms: bool = False
    """The server has phantoms but no `isPhantom`, so each row is given one."""
    has_probes: bool = False
    """It has nested lists, each with a probe from `graph_core.dialects.nested_lists`."""

    def without(self, names: Collection[str]) -> "Query":
        """Leaves these fields out of the rows. Their references keep all of theirs."""
        given = self.root.selection_set.selections if self.root.selection_set else ()
        kept = tuple(s for s in given if not (isinstance(s, FieldNode) and reply_name(s) in names))
        selection = SelectionSetNode(selections=kept)
        return replace(self, root=replace(self.root, selection_set=selection))


def user_query(document: DocumentNode, types: GraphQLSchema, api: Api) -> Query:
    """Validates a user's query, and adds aliases and the probes for its nested lists."""
    validate_query(document, types)
    named = with_model_names(document, types, api)
    probed = _with_probes(named, types)
    return replace(query_in(probed, api), has_probes=probed is not named)


def with_model_names(document: DocumentNode, types: GraphQLSchema, api: Api) -> Any:
    """Adds aliases, so that the reply has the models' names where the server has others."""
    names = {(str(types.query_type), b.select): name for name, b in api.bindings.items()}
    for model, binding in api.bindings.items():
        names |= {(model, theirs): ours for ours, theirs in binding.renamed.items()}

    def aliased(node: FieldNode, parent: Any) -> FieldNode | None:
        ours = names.get((str(parent), node.name.value), node.name.value)
        is_named = node.alias or ours == node.name.value
        return None if is_named else replace(node, alias=NameNode(value=ours))

    return rewrite(document, "field", aliased, types)


def _with_probes(document: DocumentNode, types: GraphQLSchema) -> Any:
    operation = Operation(document)

    def is_nested_list(node: Any, parent: Any) -> bool:
        if parent is types.query_type or not isinstance(node, FieldNode):
            return False
        field = parent.fields.get(node.name.value)
        return bool(field and "offset" in field.args and is_list(field.type))

    def probe(node: Any) -> Any:
        own = probe_arguments(operation.arguments(node), "limit")
        arguments = [given for given in node.arguments or () if given.name.value not in own]
        for name, number in own.items():
            value = graphql.IntValueNode(value=str(number))
            arguments.append(graphql.ArgumentNode(name=NameNode(value=name), value=value))
        alias = NameNode(value=PROBE + reply_name(node))
        return replace(node, alias=alias, arguments=tuple(arguments), selection_set=_ANYTHING)

    def probed(node: SelectionSetNode, parent: Any) -> SelectionSetNode | None:
        probes = [probe(field) for field in node.selections if is_nested_list(field, parent)]
        return SelectionSetNode(selections=(*node.selections, *probes)) if probes else None

    return rewrite(document, "selection_set", probed, types)


def query_in(document: DocumentNode, api: Api) -> Query:
    """Finds a document's one root field. Raises ConfigError if it cannot be paginated."""
    operation = Operation(document)
    fields = operation.fields(operation.node.selection_set)
    roots = [root for root in fields if root.name.value != "__typename"]
    names = sorted(set(map(reply_name, roots)))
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
    binding, fragments = _binding_of(root.name.value, api), tuple(operation.fragments.values())
    return Query(binding.model.name, operation.node, root, fragments, _limit(binding, given))


def _binding_of(root: str, api: Api) -> Binding:
    binding = next((binding for binding in api.bindings.values() if binding.select == root), None)
    if binding is None or not binding.id_columns:
        is_listed = binding or root in api.schema.views
        why = "has no key" if is_listed else "is not a model's list of rows"
        raise ConfigError(f"The query cannot be paginated: {root} {why}.")
    return binding


def _limit(binding: Binding, given: dict[str, Any]) -> int | None:
    """Returns the query's limit, and refuses arguments that paging by id would silently change."""
    by_id = [{column: binding.word("asc")} for column in binding.ids.columns]
    for name, value in given.items():
        is_harmless = not value or (name == binding.word("order_by") and by_id in (value, [value]))
        if name not in ("where", "limit") and not is_harmless:
            raise ConfigError(
                f"The query cannot be paginated with `{name}` on {binding.select}, since pages "
                "follow id order. Remove it, and choose the rows with `where`."
            )
    limit: int | None = given.get("limit")
    if limit is not None and limit < 0:
        raise ConfigError("The query's `limit` is negative.")
    return limit
