"""Upserts one model's rows, and looks up their ids by key."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from graph_core import exact_json
from graph_core.dialects.interface import Condition
from graph_core.dialects.tables.api import Api, Upsert
from graph_core.dialects.tables.row_ids import among
from graph_core.dialects.tables.write.classify_errors import classify, collision
from graph_core.dialects.tables.write.null_columns import NullColumns
from graph_core.errors import GraphferryError, RowError, ServerError, TooLargeError
from graph_core.exact_json import JsonObject
from graph_core.http.graphql_client import RefusalError, rows_at
from graph_core.http.request_size import RequestSize
from graph_core.model.rows import Key
from graph_core.model.schema import REFRESHED_AT, Field, Model
from graph_core.model.values import as_input, has_control_character, key_converter, key_value

_KEYS_PER_LOOKUP = 1000

Inputs = Sequence[tuple[Key, JsonObject]]
"""Rows to write, each as its flat key and its GraphQL input."""


class Inserted(NamedTuple):
    """The ids of the rows that one request wrote, and the time that the server stamped on them."""

    ids: dict[Key, str]
    stamp: str | None


class Table:
    """The table of one Faros model. Its keys are flat: each reference is its target's id."""

    def __init__(self, api: Api, upsert: Upsert, model: Model, rows_per_request: int) -> None:
        self._api, self._upsert, self._name = api, partial(upsert, model.name), model.name
        self._binding = binding = api.bindings[model.name]
        self._insert_size = RequestSize(rows_per_request)
        self._lookup_size = RequestSize(_KEYS_PER_LOOKUP)
        self._key = [
            Field(model.references[part].column, "String")
            if part in model.references
            else model.fields[part]
            for part in model.key
        ]
        self._key_columns = [binding.name(field.name) for field in self._key]
        self._returning = ["id", *self._key_columns, *model.fields.keys() & {REFRESHED_AT}]
        optional = {name for name, field in model.fields.items() if not field.required}
        links = {binding.name(reference.column) for reference in model.references.values()}
        self._nulls = NullColumns((optional | links) - {REFRESHED_AT})
        self._text_lists = [
            name
            for name, field in model.fields.items()
            if field.is_list and field.type == "String" and not field.array_type
        ]
        self._select = (
            f"query resolve($where: {binding.where_type}!) {{"
            f" {binding.select}(where: $where) {{ id {' '.join(self._key_columns)} }} }}"
        )

    def with_keys(self, keys: Sequence[Key], inputs: Sequence[JsonObject]) -> Inputs:
        """Sets the key's columns in each input, and pairs it with its key."""
        for place, (column, field) in enumerate(zip(self._key_columns, self._key, strict=True)):
            is_simple = _is_simple(field)
            for key, given in zip(keys, inputs, strict=True):
                given[column] = key[place] if is_simple else as_input(field, key_value(key[place]))
        return list(zip(keys, inputs, strict=True))

    def insert(
        self, rows: Inputs, update: list[str], only: Condition | None = None
    ) -> Iterator[Inserted]:
        """Inserts rows; where one exists and meets `only`, sets its `update` columns instead."""
        if update and self._binding.has_ambiguous_ids:
            # An upsert would overwrite a row that has the same id, but another key.
            created: dict[Key, str] = {}
            for stored in self.insert(rows, []):
                created |= stored.ids
                yield stored
            rows = [pair for pair in rows if pair[0] not in created]
            if len(self.find([key for key, _ in rows])) < len(rows):
                raise collision(self._name)
        send = partial(self._insert_part, update, only)
        try:
            yield from self._insert_size.each(rows, send)
        except (RefusalError, TooLargeError) as error:
            if isinstance(fault := classify(self._name, error), RowError):
                send([])  # A server that would refuse any row is not the row's fault.
            raise fault from None

    def _insert_part(self, update: list[str], only: Condition | None, rows: Inputs) -> Inserted:
        at_risk, inputs = self._lists_at_risk(rows), [row for _, row in rows]
        unproven = self._nulls.leave_out(inputs, update)
        reply = self._upsert(inputs, update, only, [*self._returning, *at_risk, *unproven])
        returned = rows_at(reply, "returning")
        if not self._nulls.were_stored(unproven, returned):
            return self._insert_part(update, only, rows)
        ids = self._ids(returned)
        if not ids.keys() <= {key for key, _ in rows} or len(ids) < len(returned):
            raise collision(self._name)
        if update and not only and (stored := reply.get("affected_rows")) != len(rows):
            raise ServerError(f"The server stored {stored} of {len(rows)} {self._name} rows.")
        for name in at_risk:
            self._check_list(name, dict(rows), dict(zip(ids, returned, strict=True)))
        return Inserted(ids, returned[0].get(REFRESHED_AT) if returned else None)

    def _lists_at_risk(self, rows: Inputs) -> list[str]:
        """Names the lists to verify: some Hasura versions store an item's line break as `n`."""
        return [
            name
            for name in self._text_lists
            if any(has_control_character(item) for _, row in rows for item in row.get(name) or ())
        ]

    def _check_list(
        self, name: str, sent: dict[Key, JsonObject], stored: dict[Key, JsonObject]
    ) -> None:
        for key, row in stored.items():
            if name in sent[key] and row[name] != sent[key][name]:
                shown = exact_json.encode({c: sent[key][c] for c in self._key_columns}).decode()
                raise GraphferryError(
                    f"The destination changed {self._name}.{name} of {shown} as it stored it: its "
                    "Hasura cannot take a line break or tab in a list. Replace them with "
                    "--transform, or name the field in exclude_fields_map."
                )

    def find(self, keys: Sequence[Key]) -> dict[Key, str]:
        """Looks up the ids of the keys that have a row."""
        found: dict[Key, str] = {}
        # A server may cap its replies, so ask until it has nothing to add.
        while keys:
            for ids in self._lookup_size.each(keys, self._find_part):
                found |= ids
            unfound = [key for key in keys if key not in found]
            keys = unfound if len(unfound) < len(keys) else []
        return found

    def _find_part(self, keys: Sequence[Key]) -> dict[Key, str]:
        variables = {"where": self._api.where(self._name, among(self._key, keys))}
        data = self._api.client.execute(self._select, variables, can_shrink=len(keys) > 1)
        return self._ids(rows_at(data, self._binding.select))

    def _ids(self, rows: list[JsonObject]) -> dict[Key, str]:
        columns = []
        for name, field in zip(self._key_columns, self._key, strict=True):
            parts: Iterable[Any] = map(itemgetter(name), rows)
            if not _is_simple(field):
                canonical = key_converter(field)
                parts = [None if part is None else canonical(part) for part in parts]
            columns.append(parts)
        return dict(zip(zip(*columns, strict=True), map(itemgetter("id"), rows), strict=True))


def _is_simple(field: Field) -> bool:
    """Whether a key, an input and a reply all hold the field's values in the same form."""
    return field.type in ("String", "Int") and not (field.is_list or field.normalize)
