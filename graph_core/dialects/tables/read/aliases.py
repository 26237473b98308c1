"""Makes a user's query answer in the models' names, where the server has others."""

from dataclasses import replace
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    GraphQLSchema,
    NameNode,
    TypeInfo,
    TypeInfoVisitor,
    Visitor,
    visit,
)

from graph_core.dialects.tables.api import Api


def with_model_names(document: DocumentNode, types: GraphQLSchema, api: Api) -> DocumentNode:
    """A field that has an alias keeps it."""
    assert types.query_type
    names = {(types.query_type.name, b.select): name for name, b in api.bindings.items()}
    for model, binding in api.bindings.items():
        names |= {(model, theirs): ours for ours, theirs in binding.renamed.items()}
    place = TypeInfo(types)

    class Aliases(Visitor):
        def leave_field(self, node: FieldNode, *_: Any) -> FieldNode | None:
            ours = names.get((str(place.get_parent_type()), node.name.value), node.name.value)
            is_named = node.alias or ours == node.name.value
            return None if is_named else replace(node, alias=NameNode(value=ours))

    aliased: DocumentNode = visit(document, TypeInfoVisitor(place, Aliases()))
    return aliased
