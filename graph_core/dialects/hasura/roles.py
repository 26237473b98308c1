"""Hasura's roles other than `admin`, which get no metadata or SQL, and may see only a part."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from graphql import GraphQLObjectType, GraphQLSchema, get_named_type

from graph_core.dialects.tables.bindings import folded

SHOWS_A_PART = (
    "Hasura shows this role only the tables, columns and rows that it permits, and does not say "
    "what it leaves out. Only the admin secret can ensure that everything is read."
)
NEEDS_SQL = "the admin secret with no role, and `metadata` in HASURA_GRAPHQL_ENABLED_APIS"


def names_role(headers: Collection[str]) -> bool:
    """Whether the user has asked for a role: by its name, or with a token that has one."""
    return any(name in headers for name in ("x-hasura-role", "authorization", "cookie"))


class Insert(NamedTuple):
    """A table's insert mutation, as far as a role may use it."""

    mutation: str
    """Takes `$rows`, and `$conflict` if there is a `constraint`."""
    columns: Collection[str]
    constraint: str | None
    """The primary key's, without which no stored row can be changed."""
    updatable: Collection[str]
    update_word: str
    """`update_columns`, in the server's naming convention."""


def find_insert(
    types: GraphQLSchema, row: GraphQLObjectType, key: Collection[str]
) -> Insert | None:
    """Finds the mutation by its shape, since Hasura lets it have any name."""
    for name, field in (types.mutation_type.fields if types.mutation_type else {}).items():
        returning = getattr(_named(field), "fields", {}).get("returning")
        if "objects" not in field.args or not returning or _named(returning) is not row:
            continue
        declared, passed = f"$rows: {field.args['objects'].type}", "objects: $rows"
        constraint, updatable, word = None, (), ""
        for argument in (a for a in field.args if folded(a) == "onconflict"):
            parts = _named(field.args[argument]).fields
            if constraint := _key_constraint(_named(parts["constraint"]).values, key):
                [word] = (part for part in parts if folded(part) == "updatecolumns")
                updatable = _named(parts[word]).values
                declared += f" $conflict: {field.args[argument].type}"
                passed += f" {argument}: $conflict"
        mutation = f"mutation write({declared}) {{ {name}({passed}) {{ __typename }} }}"
        return Insert(mutation, _named(field.args["objects"]).fields, constraint, updatable, word)
    return None


def _key_constraint(constraints: dict[str, Any], key: Collection[str]) -> str | None:
    """Recent versions describe each by its columns, as the database names them."""
    for name, constraint in constraints.items():
        columns = re.findall(r'"([^"]+)"', constraint.description or "")
        if set(map(folded, columns)) == set(map(folded, key)):
            return name
    return next((name for name in constraints if folded(name).endswith("pkey")), None)


def _named(typed: Any) -> Any:
    return get_named_type(typed.type)
