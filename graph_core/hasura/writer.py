"""Writes plain rows into a real database, and sees that it has kept them as they were."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from graph_core import exact_json
from graph_core.errors import GraphferryError, ServerError, TooLargeError
from graph_core.exact_json import Object
from graph_core.graphql_client import RefusalError
from graph_core.hasura.admin import Admin
from graph_core.hasura.sequences import Sequences
from graph_core.hasura.sql_upsert import fits_graphql, needs_sql, upsert_sql
from graph_core.hasura.tables import Table
from graph_core.parents import MAX_ROWS_TOGETHER
from graph_core.schema import Field, Model
from graph_core.sizing import RequestSize
from graph_core.table_api.api import Api
from graph_core.table_api.plain_writer import Group, PlainWriter
from graph_core.table_api.refusals import blame
from graph_core.values import is_same

# Values of other types have many spellings, and only the database knows which are equal.
_NUMBERS = ("smallint", "Int", "bigint", "Float", "float8", "numeric")
_COMPARABLE = (*_NUMBERS, "String", "Boolean", "timestamp", "timestamptz", "jsonb")


class DatabaseWriter(PlainWriter):
    def __init__(self, api: Api, admin: Admin, tables: dict[str, Table]) -> None:
        super().__init__(api)
        self._admin, self._described, self._sequences = admin, tables, Sequences(admin)
        self._sql_size = RequestSize(MAX_ROWS_TOGETHER)

    def _store(self, groups: list[Group]) -> None:
        groups = [rest for group in groups if (rest := self._update_existing(group)).records]
        if len({group.model.name for group in groups}) > 1:
            self._store_by_sql(groups)
        else:
            for group in groups:
                self._store_one(group)
        for model, records in groups:
            self._sequences.advance(self._described[model.name], records)

    def _update_existing(self, group: Group) -> Group:
        """An upsert needs every NOT NULL column, even for a row that is there. Gives the rest."""
        model, records = group
        table, given = self._described[model.name], records[0].keys()
        needed = {name for name, f in model.fields.items() if f.required and not f.generated}
        changed = {name for name in given if name not in model.key}
        if needed <= given or not changed or not changed <= table.roots.takes("update", "_set"):
            return group
        if not all(fits_graphql(table.shown[n], record[n]) for record in records for n in given):
            return group
        rest, updated = self._tables[model.name].update(records, self._compared(model, given))
        self._check(model, updated)
        return Group(model, rest)

    def _store_one(self, group: Group) -> None:
        model, records = group
        if not needs_sql(self._described[model.name], records):
            compared = self._compared(model, records[0])
            self._check(model, self._tables[model.name].upsert(records, compared))
            return

        def send(part: Sequence[Object]) -> None:
            self._store_by_sql([Group(model, list(part))], can_shrink=len(part) > 1)

        try:
            for _ in self._sql_size.each(records, send):
                pass
        except TooLargeError as error:
            raise blame(model.name, error) from None

    def _store_by_sql(self, groups: list[Group], *, can_shrink: bool = False) -> None:
        parts = [(self._described[group.model.name], group) for group in groups]
        tracked = parts[0][0].tracked
        assert tracked
        run = partial(self._admin.sql, tracked.source["name"], writes=True, can_shrink=can_shrink)
        try:
            replies = run(upsert_sql(parts))
        except RefusalError as error:
            raise blame(groups[0].model.name, error) from None
        for (model, records), rows in zip(groups, replies, strict=True):
            if None in rows:
                raise ServerError(f"The database did not keep {rows.count(None)} of the rows.")
            stored = (dict(zip(records[0], row.values(), strict=True)) for row in rows)
            self._check(model, zip(records, stored, strict=True))

    def _compared(self, model: Model, names: Iterable[str]) -> list[str]:
        shown = self._described[model.name].shown
        return [n for n in names if shown[n].type in _COMPARABLE and not model.fields[n].generated]

    def _check(self, model: Model, pairs: Iterable[tuple[Object, Object]]) -> None:
        """PostgreSQL rounds a value to its column without a word, and a trigger may replace it."""
        names: list[str] = []
        for record, stored in pairs:
            names = names or self._compared(model, record)
            for name in names:
                if not _same(model.fields[name], record[name], stored[name]):
                    raise self._changed(model, name, record)

    def _changed(self, model: Model, name: str, record: Object) -> GraphferryError:
        table = self._described[model.name]
        key = exact_json.encode({part: record[part] for part in model.key}).decode()
        advice = (
            f"Disable its triggers for the run ({', '.join(table.tracked.facts.triggers)}), or "
            "leave the column to them with exclude_fields_map."
            if table.tracked and table.tracked.facts.triggers
            else f"The column is {table.columns[name].type}. Give it the source's type, or round "
            "the value with --transform."
        )
        return GraphferryError(
            f"The destination changed {model.name}.{name} of {key} as it stored it. {advice}"
        )


def _same(field: Field, sent: Any, stored: Any) -> bool:
    if sent == stored or sent is None or stored is None:
        return bool(sent == stored)
    try:
        return is_same(field, sent, stored)
    except ValueError:
        return True  # A spelling that only the database can read.
