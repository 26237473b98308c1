"""Writes plain rows as a role, through the insert mutations that Hasura offers it.

GraphQL says nothing of foreign keys, presets or what a column rounds. So the order of tables is
found by trying, and every row is read back.
"""

import logging
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from typing import Any

from graphql import GraphQLSchema

from graph_core.dialects.hasura.roles import Insert, find_insert
from graph_core.dialects.hasura.tables import Table
from graph_core.dialects.tables.api import Api
from graph_core.dialects.tables.row_ids import among
from graph_core.dialects.tables.write.classify_errors import DanglingError, classify
from graph_core.dialects.tables.write.plain_writer import Group, PlainWriter
from graph_core.errors import ConfigError, RowError, TooLargeError
from graph_core.exact_json import JsonObject
from graph_core.http.graphql_client import RefusalError
from graph_core.model import literals
from graph_core.model.foreign_keys import RowConflictError
from graph_core.model.rows import Key, Row
from graph_core.model.schema import Field, Model
from graph_core.model.values import as_input, is_same, key_converter

log = logging.getLogger(__name__)

_KEYS_PER_LOOKUP = 1000


class RoleWriter(PlainWriter):
    """Upserts the rows that are new or different. It never deletes."""

    def __init__(
        self, api: Api, types: GraphQLSchema, tables: dict[str, Table], *, fire_triggers: bool
    ) -> None:
        super().__init__(api)
        self._fire_triggers = fire_triggers
        self._inserts = {n: find_insert(types, t.roots.row, t.roots.key) for n, t in tables.items()}
        self._warn_once = cache(log.warning)

    def check(self, models: Collection[str], *, deletes: bool = False) -> None:
        if deletes:
            raise ConfigError(
                "Deleting needs the admin secret: a role may not see the rows that refer to a "
                "row, which its deletion could take along."
            )
        if lacking := ", ".join(sorted(name for name in models if not self._inserts.get(name))):
            raise ConfigError(
                f"This role has no insert mutation for {lacking}. Give it the insert permission, "
                "or leave them out with --exclude-models."
            )
        if not self._fire_triggers:
            raise ConfigError(
                "A role writes through mutations, so triggers and webhooks fire. Only the admin "
                "secret can turn them off. To let them fire, add --fire-triggers "
                "(`fire_triggers: true`)."
            )

    def writable(self) -> list[str]:
        return [name for name, insert in self._inserts.items() if insert]

    def write(self, rows: Sequence[Row]) -> None:
        """Raises RowConflictError if a row lacks a parent or has a stored row's unique value."""
        self._warn_once(
            "A role cannot move sequences. If a copied key is serial or an identity, move its "
            "sequence past the new rows, or write with the admin secret."
        )
        waiting = self._groups(rows)
        while waiting:
            failures = [(group, error) for group in waiting if (error := self._try(group))]
            if len(failures) == len(waiting):
                raise RowConflictError(
                    f"{failures[0][1]} Copy the row that it refers to. Tables that refer to one "
                    "another in a cycle need the admin secret."
                )
            waiting = [group for group, _ in failures]

    def _try(self, group: Group) -> DanglingError | None:
        model = group.model
        try:
            if changes := list(self._differences(group)):
                list(self._size.each(changes, partial(self._send, model)))
        except (RefusalError, TooLargeError) as error:
            if "Uniqueness violation" in str(error):
                raise RowConflictError(str(error)) from None
            is_forbidden = isinstance(error, RefusalError) and error.code == "permission-error"
            failure = RowError(str(error)) if is_forbidden else classify(model.name, error)
            if isinstance(failure, DanglingError):
                return failure
            raise failure from None
        for _, stored, names in self._differences(group) if changes else ():
            raise RowError(
                f"The destination holds another value in {', '.join(names)}. Look at the role's "
                "presets and update permission, the column's type and the table's triggers."
                if stored
                else "This role cannot read the row back. Its select permission must show it."
            )
        return None

    def _differences(self, group: Group) -> Iterator[tuple[JsonObject, JsonObject, list[str]]]:
        """Yields each record that is not stored as it is, the stored row, and what differs."""
        model, stored = group.model, self._stored(group.model, group.keys)
        for key, record in zip(group.keys, group.records, strict=True):
            row = stored.get(key, {})
            names = [n for n in record if not _is_equal(model.fields[n], record[n], row.get(n))]
            if names:
                yield record, row, names

    def _stored(self, model: Model, keys: list[Key]) -> dict[Key, JsonObject]:
        fields = [model.fields[name] for name in model.key]
        parts = [(field.name, key_converter(field)) for field in fields]
        found = {}
        for start in range(0, len(keys), _KEYS_PER_LOOKUP):
            where = among(fields, keys[start : start + _KEYS_PER_LOOKUP])
            for _, row in self._api.select(model.name, where, list(model.fields)):
                found[tuple(canonical(row[name]) for name, canonical in parts)] = row
        return found

    def _send(
        self, model: Model, changes: Sequence[tuple[JsonObject, JsonObject, list[str]]]
    ) -> None:
        insert = self._inserts[model.name]
        assert insert
        rows, updated = [], set[str]()
        for record, stored, names in changes:
            _check_permitted(model, insert, record, names, is_stored=bool(stored))
            updated.update(names if stored else ())
            # PostgreSQL checks NOT NULL before it finds the conflict, so the row must be whole.
            whole = (stored | record).items()
            rows.append({n: as_input(model.fields[n], v) for n, v in whole if n in insert.columns})
        variables: JsonObject = {"rows": rows}
        if insert.constraint:
            conflict = {"constraint": insert.constraint, insert.update_word: sorted(updated)}
            variables["conflict"] = conflict
        self._api.client.execute(insert.mutation, variables, can_shrink=len(rows) > 1)


def _check_permitted(
    model: Model, insert: Insert, record: JsonObject, names: list[str], *, is_stored: bool
) -> None:
    for name in names:
        if literals.is_literal(record[name]):
            raise RowError(f"GraphQL cannot write its {name} exactly. That needs the admin secret.")
        if name not in insert.columns or (is_stored and name not in insert.updatable):
            action = "update" if name in insert.columns else "insert"
            raise ConfigError(
                f"This role may not {action} {model.name}.{name}. Permit that, or leave the "
                "column out with exclude_fields_map."
            )


def _is_equal(field: Field, one: Any, other: Any) -> bool:
    return one is other if one is None or other is None else is_same(field, one, other)
