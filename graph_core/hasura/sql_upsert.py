"""Upserts through SQL, for the rows that Hasura's GraphQL would refuse or change."""

from collections.abc import Sequence
from typing import Any

from graph_core.exact_json import Object
from graph_core.hasura.admin import identifier, json_literal
from graph_core.hasura.tables import Table
from graph_core.schema import Field
from graph_core.table_api.plain_writer import Group
from graph_core.values import has_control_character

_JSON = ("json", "jsonb")
_TAKE_OBJECTS = (*_JSON, "geometry", "geography")


def needs_sql(table: Table, records: Sequence[Object]) -> bool:
    assert table.tracked
    # SQL can leave an equal row alone, and so keep a trigger from stamping it as changed.
    if table.tracked.facts.triggers:
        return True
    insertable = table.roots.takes("insert", "objects")
    for name in records[0]:
        field, column = table.shown[name], table.columns[name]
        if column.expression:
            continue
        if column.is_identity or name not in insertable:
            return True
        is_safe = field.type in ("String", "Int") and not field.is_list
        if not is_safe and not all(fits_graphql(field, record[name]) for record in records):
            return True
    return False


def fits_graphql(field: Field, value: Any) -> bool:
    if value is None:
        return True
    if field.choices:
        return value in field.choices
    if field.is_list:
        return all(_fits_list(field, item) for item in value)
    if field.type == "Float":
        return type(value) is not str  # GraphQL has no NaN.
    # A composite type is read as an object, but written only as text.
    return type(value) is not dict or field.type in _TAKE_OBJECTS


def _fits_list(field: Field, item: Any) -> bool:
    if type(item) in (dict, list) and field.type not in _JSON:
        return False
    if field.array_type:
        return True
    # Hasura quotes a list's text as JSON does, so PostgreSQL takes a line break for the letter n.
    # In a list of JSON, it takes text for more JSON.
    if type(item) is str:
        return field.type not in _JSON and not has_control_character(item)
    return item is not None and field.type != "numeric"


def upsert_sql(parts: Sequence[tuple[Table, Group]]) -> str:
    """Gives, for each group, what is then stored under each of its records' keys.

    PostgreSQL checks foreign keys when a statement ends, so one statement can close any circle.
    """
    inserts = ", ".join(f"part{n} as ({_insert(*part)})" for n, part in enumerate(parts))
    stored = " union all ".join(f"select {n}, ({_stored(*part)})" for n, part in enumerate(parts))
    return (
        f"with {inserts} select; "
        f"select json_agg(found order by place) from ({stored}) parts (place, found)"
    )


def _insert(table: Table, group: Group) -> str:
    assert table.tracked and table.tracked.facts.key  # noqa: PT018
    names = [name for name in group.records[0] if not table.columns[name].expression]
    changed = [n for n in names if n not in group.model.key and not table.columns[n].is_identity]
    action = "nothing"
    if changed:
        old, new = (_listed(table, changed, row) for row in ("stored", "excluded"))
        action = (
            f"update set ({_listed(table, changed)}) = row({new})"
            f" where row({old})::text <> row({new})::text"
        )
    return (
        f"insert into {identifier(*table.tracked.name)} as stored ({_listed(table, names)})"
        f" overriding system value select * from {_rows(table, names, group.records)}"
        f" on conflict on constraint {identifier(table.tracked.facts.key.constraint)} do {action}"
    )


def _stored(table: Table, group: Group) -> str:
    assert table.tracked
    key, columns = group.model.key, table.columns
    shown = ", ".join(
        f"{identifier('stored', columns[name].name)} as c{place}"
        for place, name in enumerate(group.records[0])
    )
    given = ", ".join(f"given.c{place}" for place in range(len(key)))
    return (
        f"select json_agg((select to_json(found) from (select {shown}"
        f" from {identifier(*table.tracked.name)} stored"
        f" where ({_listed(table, key, 'stored')}) = ({given})) found) order by given.ordinality)"
        f" from {_rows(table, key, group.records)} with ordinality given"
    )


def _rows(table: Table, names: Sequence[str], records: Sequence[Object]) -> str:
    """The records as rows with the columns c0, c1 and so on, each of its own column's type."""
    places = {f"c{place}": name for place, name in enumerate(names)}
    rows = [{place: record[name] for place, name in places.items()} for record in records]
    types = ", ".join(f"{place} {table.columns[name].type}" for place, name in places.items())
    return f"rows from (json_to_recordset({json_literal(rows)}) as ({types}))"


def _listed(table: Table, names: Sequence[str], *row: str) -> str:
    return ", ".join(identifier(*row, table.columns[name].name) for name in names)
