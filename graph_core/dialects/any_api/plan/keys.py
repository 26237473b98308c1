"""Finds the fields that identify an API's objects."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from graphql import GraphQLSchema, get_named_type, is_abstract_type, is_leaf_type

from graph_core.dialects.any_api.plan.paging import fields_of
from graph_core.dialects.user_query import is_list
from graph_core.errors import ConfigError, suggestion

_REFERENCE = re.compile(r"(?!node|global)(\w+?)(Id|ID|_id)")


class Keys:
    """The keys of a schema's types. `named` has those that the user chose, by type."""

    def __init__(self, types: GraphQLSchema, named: Mapping[str, Sequence[str]]) -> None:
        self.types, self.named = types, named
        for name in named.keys() - types.type_map.keys():
            hint = suggestion(name, types.type_map)
            raise ConfigError(f"model_keys: the API has no type {name}.{hint}")
        self.node: Any = None
        """Relay's interface of the objects that the root field `node` finds, if there is one."""
        self.node_id = ""
        """That interface's field, which is also the argument of `node`."""
        if (lookup := fields_of(types.query_type).get("node")) and len(lookup.args) == 1:
            [name], kind = lookup.args, get_named_type(lookup.type)
            if is_abstract_type(kind) and name in fields_of(kind):
                self.node, self.node_id = kind, name

    def members(self, kind: Any) -> list[Any]:
        """The object types that a value of this type may have."""
        return list(self.types.get_possible_types(kind)) if is_abstract_type(kind) else [kind]

    def is_node(self, kind: Any) -> bool:
        """Whether `node` finds every object of this type."""
        members = self.members(kind)
        return bool(self.node and members) and all(
            self.types.is_sub_type(self.node, m) for m in members
        )

    def is_unique(self, kind: Any) -> bool:
        """Whether no two objects can share a key. Only Relay's node id promises that."""
        return self.is_node(kind) and self.of(kind) == (self.node_id,)

    def of(self, kind: Any) -> tuple[str, ...]:
        """A type's key. That of a union or an interface is the one that its members share."""
        members = self.members(kind)
        named = tuple(self.named.get(kind.name, ()))
        if named and all(is_scalar(member, name) for member in members for name in named):
            return named
        if not is_abstract_type(kind):
            return self._own(kind)
        if self.is_node(kind):
            return (self.node_id,)
        keys = {tuple((n, str(m.fields[n].type)) for n in self.of(m)) for m in members}
        return tuple(name for name, _ in keys.pop()) if len(keys) == 1 else ()

    def _own(self, kind: Any) -> tuple[str, ...]:
        if self.is_node(kind):
            return (self.node_id,)
        scalars = [name for name in kind.fields if is_scalar(kind, name)]
        ids = [name for name in scalars if get_named_type(kind.fields[name].type).name == "ID"]
        own = [name for name in ids if not _names_another(kind, name)]
        return (own[0],) if len(own) == 1 else ("id",) * ("id" in scalars)


def is_scalar(kind: Any, name: str) -> bool:
    field = fields_of(kind).get(name)
    return bool(field and is_leaf_type(get_named_type(field.type)) and not is_list(field.type))


def _names_another(kind: Any, name: str) -> bool:
    """Whether a field holds another's id, as a book's `authorId` does but not its `bookId`."""
    found = _REFERENCE.fullmatch(name)
    return bool(found and not kind.name.lower().endswith(found[1].lower().replace("_", "")))
