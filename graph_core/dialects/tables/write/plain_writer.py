"""Writes plain rows as they are into a local graph, which enforces nothing but their keys."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from graph_core.dialects.tables.api import Api
from graph_core.dialects.tables.write.classify_errors import classify
from graph_core.dialects.tables.write.written_keys import Stored, WrittenKeys
from graph_core.errors import ServerError, TooLargeError
from graph_core.exact_json import JsonObject
from graph_core.http.graphql_client import RefusalError
from graph_core.http.request_size import RequestSize
from graph_core.model.foreign_keys import MAX_ROWS_TOGETHER, record
from graph_core.model.key_folding import match_converter
from graph_core.model.rows import Key, Row, merged
from graph_core.model.schema import Model
from graph_core.model.values import as_input


class Group(NamedTuple):
    """Records with the same fields, as one statement needs them."""

    model: Model
    records: list[JsonObject]
    keys: list[Key]


class PlainWriter:
    """Upserts plain rows through GraphQL."""

    def __init__(self, api: Api) -> None:
        self.written = WrittenKeys()
        self._api, self._size = api, RequestSize(MAX_ROWS_TOGETHER)

    def write(self, rows: Sequence[Row]) -> None:
        for group in self._groups(rows):
            try:
                list(self._size.each(group.records, partial(self._upsert, group.model)))
            except (RefusalError, TooLargeError) as error:
                raise classify(group.model.name, error) from None
            self._note_folded_keys(group)

    def _groups(self, rows: Sequence[Row]) -> list[Group]:
        """Merges the rows by key, and groups them by model and by the fields that they set."""
        by_model = defaultdict[str, list[Row]](list)
        for row in rows:
            by_model[row.model].append(row)
        groups: dict[tuple[str, frozenset[str]], Group] = {}
        for row in (row for alike in by_model.values() for part in merged(alike) for row in part):
            model, shape = self._api.schema.models[row.model], (row.model, frozenset(row.values))
            group = groups.get(shape) or groups.setdefault(shape, Group(model, [], []))
            group.records.append(record(model, row))
            group.keys.append(row.key)
        return list(groups.values())

    def _upsert(self, model: Model, records: Sequence[JsonObject]) -> None:
        fields = [model.fields[name] for name in records[0] if not model.fields[name].generated]
        rows = [{f.name: as_input(f, record[f.name]) for f in fields} for record in records]
        # The key is set too, since its form may have changed, as from `Bob` to `bob`.
        reply = self._api.upsert(model.name, rows, [field.name for field in fields])
        if (stored := reply.get("affected_rows")) != len(rows):
            raise ServerError(f"The server stored {stored} of {len(rows)} rows.")

    def _note_folded_keys(self, group: Group) -> None:
        fields = [group.model.fields[name] for name in group.model.key]
        if any(field.folding for field in fields):
            folds = [(field.name, match_converter(field)) for field in fields]
            stored = (tuple(fold(r[name]) for name, fold in folds) for r in group.records)
            pairs = zip(group.keys, stored, strict=True)
            self.written.note(group.model.name, (Stored(key, at, at) for key, at in pairs))
