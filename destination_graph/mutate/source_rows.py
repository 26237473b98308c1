"""Tells which source row a record is, and which rows it refers to, before any transform or mask."""

import hashlib
from collections import defaultdict
from typing import Any, NamedTuple

from destination_graph.mutate.derived import is_reverse
from destination_graph.records.entries import sole_entry
from graph_core import exact_json, scratch
from graph_core.exact_json import JsonObject
from graph_core.model.schema import ForeignKey, Model, Schema


def digest(*values: Any) -> bytes:
    return hashlib.blake2b(exact_json.encode_sorted(values), digest_size=16).digest()


class SourceRow(NamedTuple):
    """A record's identity, and its links as digests."""

    id: bytes
    names: tuple[bytes, ...] = ()
    """What other rows may call it."""
    parents: tuple[bytes, ...] = ()
    may_be_early: bool = False
    """A row that it refers to may come later."""


class SourceRows:
    """Knows a row by its key in the source, or else by its content and its count in this run."""

    def __init__(self, source: Schema) -> None:
        self._models, order = source.models, source.order
        self._links = {name: _links(model, source) for name, model in source.models.items()}
        self._called_by = defaultdict[str, set[tuple[str, ...]]](set)
        self._early = set()
        for name, links in self._links.items():
            for link in links:
                self._called_by[link.model].add(link.target_columns)
                if order.get(link.model, -1) >= order[name]:
                    self._early.add(name)
        self._seen = scratch.database("create table seen (digest blob primary key, count int)")

    def of(self, record: JsonObject) -> SourceRow:
        entry = sole_entry(record.get("data"))
        model, row = (self._models.get(entry.model), entry.row) if entry else (None, None)
        if not (model and row):
            return SourceRow(self._numbered(record))
        has_key = model.key and row.keys() >= set(model.key)
        parents = (
            _name(
                link.model, link.target_columns, row.get(link.columns[0]) or {}, link.target_columns
            )
            if link.columns[0] in model.references
            else _name(link.model, link.target_columns, row, link.columns)
            for link in self._links[model.name]
        )
        return SourceRow(
            _name(model.name, model.key, row, model.key) if has_key else self._numbered(record),
            tuple(_name(model.name, c, row, c) for c in self._called_by[model.name]),
            tuple(parents),
            model.name in self._early,
        )

    def _numbered(self, record: JsonObject) -> bytes:
        content = digest(record.get("stream"), record.get("data"))
        count = "insert into seen values (?, 1) on conflict do update set count = count + 1"
        self._seen.execute(count, [content])
        found = self._seen.execute("select count from seen where digest = ?", [content])
        return digest(content, *found.fetchone())


def _name(model: str, columns: tuple[str, ...], row: JsonObject, held_in: tuple[str, ...]) -> bytes:
    return digest(model, columns, [row.get(name) for name in held_in])


def _links(model: Model, schema: Schema) -> list[ForeignKey]:
    """The links that a model's rows hold. A reference counts as one column."""
    return [
        *(link for link in model.foreign_keys if not is_reverse(link, model)),
        *(
            ForeignKey((n,), r.model, schema.models[r.model].key)
            for n, r in model.references.items()
        ),
    ]
