"""Maps the tables of Faros Community Edition to the models of the other editions.

There, `vcs_Repository` has the reference `organization` and the column `organizationId`. Here it
has the column `organization`, and a relationship called `vcs_Organization`.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from graphql import get_named_type

from graph_core import exact_json
from graph_core.dialects.hasura.roles import NEEDS_SQL
from graph_core.dialects.hasura.tables import Table, Tables
from graph_core.dialects.tables.bindings import Binding
from graph_core.dialects.user_query import is_list
from graph_core.errors import ConfigError
from graph_core.model.floats import with_single_floats
from graph_core.model.schema import ORIGIN, Model, Reference

_ID = "id"
_TENANT_COLUMNS = ("tenant_id", "graph_name")
_MAKES_ID = re.compile(r"(\w+\.)?pkey\(")
# Only the two groups match a column: the rest skips text, casts and functions.
_NAMES = re.compile(r"""'[^']*'|::[a-z][\w ]*|\w+[(\[]|"((?:[^"]|"")+)"|(\w+)""")


def is_faros_model(table: Table) -> bool:
    """Whether a table has an origin, and an `id` that the database generates from a natural key."""
    if _ID not in table.shown or ORIGIN not in table.shown:
        return False
    if table.tracked is None and table.roots.row.fields[_ID].description == "generated":
        raise ConfigError(
            f"{table.name} is a Faros model, whose key only the metadata API can tell. That "
            f"takes {NEEDS_SQL}."
        )
    return bool(_key_columns(table))


def faros_binding(table: Table, tables: Tables, models: set[str]) -> Binding:
    """Binds a Community Edition table to its Faros model. `models` names all such tables."""
    related = {
        name: (target, is_list(field.type))
        for name, field in table.roots.row.fields.items()
        if (target := get_named_type(field.type).name) in models
    }
    references: dict[str, Reference] = {}
    renamed: dict[str, str] = {}
    for relationship, column in _relationships(table):
        if relationship in related and column not in references:
            target, _ = related.pop(relationship)
            references[column] = Reference(column, target, f"{column}Id")
            renamed |= {column: relationship, f"{column}Id": column}
    hidden = {*references, *_TENANT_COLUMNS}
    model = Model(
        table.name,
        tuple(name for name in _key_columns(table) if name not in _TENANT_COLUMNS),
        {name: field for name, field in table.fields().items() if name not in hidden},
        references,
        {name: target for name, (target, to_many) in related.items() if to_many},
        tuple(name for name, (_, to_many) in related.items() if not to_many),
        foreign_keys=tuple(k for k in tables.foreign_keys(table) if hidden.isdisjoint(k.columns)),
    )
    # An id is the key's values with `|` between them, and nothing for a null.
    return table.bind(with_single_floats(model), [_ID], renamed=renamed, has_ambiguous_ids=True)


def _key_columns(table: Table) -> list[str]:
    """The columns from which the database makes the table's `id`."""
    if not table.tracked or not (expression := table.columns[_ID].expression):
        return []
    with suppress(ValueError):
        match exact_json.decode(table.roots.row.description or ""):
            case {"primaryKeys": list(described)}:
                return described
    if not _MAKES_ID.match(expression):
        return []
    named = (quoted.replace('""', '"') or bare for quoted, bare in _NAMES.findall(expression))
    fields = {column.name: name for name, column in table.columns.items()}
    return list(dict.fromkeys(fields[name] for name in named if name in fields))


def _relationships(table: Table) -> Iterator[tuple[str, str]]:
    """Each relationship that follows one of the table's columns to an id, with that column."""
    assert table.tracked
    for relationship in table.tracked.entry.get("object_relationships") or ():
        match relationship["using"]:
            case {"foreign_key_constraint_on": str(column) | [str(column)]}:
                pass
            case {"manual_configuration": {"column_mapping": dict(m)}} if [*m.values()] == [_ID]:
                [column] = m
            case _:
                continue
        if column != _ID:  # From `id`, it is the far side of a one-to-one reference.
            yield from ((relationship["name"], name) for name in table.field_names([column]))
