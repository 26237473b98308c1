"""Finds the values in a graph's masked fields that the mask did not make, and clears them."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any

from destination_graph.privacy.linked_columns import Column
from destination_graph.privacy.mask_functions import PSEUDONYM_FORMS, Rule, canonical_json, masked
from destination_graph.privacy.mask_rows import RowMasker
from destination_graph.records.row_parser import RowParser
from graph_core import exact_json, scratch
from graph_core.dialects.interface import Condition, Graph, Span, Staged
from graph_core.errors import RowError
from graph_core.exact_json import JsonObject
from graph_core.model import literals
from graph_core.model.schema import ORIGIN, Model
from graph_core.model.values import is_same

_TABLES = """
create table known (digest blob primary key, is_original) without rowid;
create table holders (key blob, field text, primary key (key, field)) without rowid;
"""
_NOTE = "insert into known values (?, ?) on conflict do update set is_original = is_original and ?2"
_NOTE_HOLDER = "insert or ignore into holders values (?, ?)"
_LONG_NUMBER = 1_000_000


def describe_unmasked(rows: int, fields: Counter[str]) -> str:
    """The error for a destination that still holds unmasked values."""
    listed = ", ".join(f"{name} ({count:,})" for name, count in sorted(fields.items()))
    return (
        f"The destination still holds values that the mask did not make, in {rows:,} "
        f"row{'s' * (rows != 1)}: {listed}. To remove them, copy with --mirror, and select those "
        "models and all that refer to them. If they are the destination's own, name their origin "
        "with --keep-origin."
    )


class UnmaskedValues:
    """Finds the original values that a masked graph still holds.

    A value counts as an original if this run masked it, or if no mask could have made it. The
    second test finds what an earlier copy left, though the source has lost it since. Rows of a kept
    origin are the destination's own, so only the first applies to them.
    """

    def __init__(
        self, masker: RowMasker, kept_origins: Collection[str], written_origins: Collection[str]
    ) -> None:
        masker.on_change = self._note
        self.cleared = Counter[str]()
        """Rows, by model."""
        self._file, self._kept, self._written = masker.file, kept_origins, written_origins
        self._db = scratch.database(_TABLES)
        self._partly_read: set[str] = set()

    def sweep(
        self,
        graph: Graph,
        may_clear: Collection[str] = (),
        only: dict[str, Condition | None] | None = None,
        partly_read: Collection[str] = (),
    ) -> tuple[int, Counter[str]]:
        """Clears originals in the models `may_clear`. Counts the rows left, in all and by field.

        In the models that `only` names, it looks at the rows that meet the condition, or at none.
        In the plain tables `partly_read`, a row that the run did not read may have been scrambled
        into another's original, so a match proves nothing.
        """
        self._partly_read = set(filter(graph.schema.is_plain, partly_read))
        schema, parser = graph.schema, RowParser(graph.schema, drop_unknown=True)
        names = {model for model, _ in self._file.listing}
        if isinstance(graph, Staged):  # It shows a phantom only inside the rows that refer to it.
            names = set(schema.models)
        chosen = {name: (only or {}).get(name, {}) for name in sorted(names)}
        probes = [(name, where) for name, where in chosen.items() if where is not None]
        for name, where in compress(probes, graph.exists(probes)):
            model = schema.models[name]
            for page in graph.scan(model, where=where).pages(Span()):
                for row in page.rows:
                    left = self._replacements(model, row)
                    if left and name in may_clear and not self._is_kept(model, row):
                        left = self._clear(graph, parser, model, row, left)
                    self._count(model, row, left)
                    if isinstance(graph, Staged):
                        self._count_targets(graph, model, row)
        [(rows,)] = self._db.execute("select count(distinct key) from holders")
        by_field = self._db.execute("select field, count(*) from holders group by field")
        return rows, Counter(dict(by_field))

    def _note(self, column: Column, original: Any, result: Any) -> None:
        for value, is_original in ((original, True), (result, False)):
            for item in _items(value):
                # Any row may have the same short number or boolean by chance.
                if type(item) in (str, dict) or (type(item) is int and item >= _LONG_NUMBER):
                    self._db.execute(_NOTE, (_digest(column, item), is_original))

    def _is_kept(self, model: Model, row: JsonObject) -> bool:
        return not model.is_plain and row.get(ORIGIN) in self._kept

    def _replacements(self, model: Model, row: JsonObject) -> JsonObject:
        """For each field that holds an original, a value that holds none."""
        is_own = self._is_kept(model, row) and row[ORIGIN] not in self._written
        found = {}
        for name, rules in self._file.rules[model.name].items():
            if (value := literals.shown(row.get(name))) is not None:
                clean = partial(self._without_originals, model, name, is_own)
                new = masked(value, [Rule(rule.path, partial(clean, rule)) for rule in rules])
                if new != value:
                    found[name] = new
        return found

    def _without_originals(
        self, model: Model, name: str, is_own: bool, rule: Rule, value: Any
    ) -> Any:
        column, field = (model.name, name), model.fields.get(name)
        kind = self._file.listing[column][rule.path].kind
        if kind in ("keep", "shift"):  # Any date may be some other row's original by chance.
            return value
        if kind in ("phone", "scramble") and model.name in self._partly_read:
            return value
        if kind == "constant" and field:
            with suppress(ValueError):
                if value == rule.mask(value) or is_same(field, value, rule.mask(value)):
                    return value

        def is_original(item: Any) -> bool:
            query = "select is_original from known where digest = ?"
            if known := self._db.execute(query, (_digest(column, item),)).fetchone():
                return bool(known[0])
            if form := PSEUDONYM_FORMS.get(kind):
                return not (is_own or form.fullmatch(item.rstrip(" ") if type(item) is str else ""))
            return not is_own and rule.mask(item) != item

        if not any(map(is_original, _items(value))):
            return value
        can_be_null = kind in PSEUDONYM_FORMS and field and not (rule.path or field.required)
        return None if can_be_null else rule.mask(value)

    def _clear(
        self, graph: Graph, parser: RowParser, model: Model, row: JsonObject, new: JsonObject
    ) -> JsonObject:
        """Overwrites a row's originals, and returns those left: its keys, which others refer to."""
        keys = {name: new[name] for name in new if self._file.is_key(model, name)}
        if keys == new:
            return keys
        try:
            graph.write(model, [parser.row(model.name, row | new | {k: row[k] for k in keys})])
        except RowError:
            return new  # The server's words could quote the row.
        self.cleared[model.name] += 1
        return keys

    def _count(self, model: Model, row: JsonObject, fields: Collection[str]) -> None:
        for name in fields:
            key = exact_json.encode_sorted([model.name, *(row[part] for part in model.key)])
            self._db.execute(_NOTE_HOLDER, (key, f"{model.name}.{name}"))

    def _count_targets(self, graph: Graph, model: Model, row: JsonObject) -> None:
        for reference in model.references.values():
            if key := row.get(reference.name):
                target = graph.schema.models[reference.model]
                self._count(target, key, self._replacements(target, key))
                self._count_targets(graph, target, key)


def _items(value: Any) -> Iterator[Any]:
    if type(value) is list:
        for item in value:
            yield from _items(item)
    elif value is not None:
        yield value


def _digest(column: Column, value: Any) -> bytes:
    return hashlib.blake2b(canonical_json([*column, value]), digest_size=16).digest()
