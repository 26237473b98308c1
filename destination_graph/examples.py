"""Chooses the records that a dry run shows, and cuts them down to what has changed."""

from typing import Any

from destination_graph.config import DestinationConfig
from destination_graph.pipeline import Converter
from destination_graph.records.entries import WITHHELD, Entry, sole_entry
from graph_core.exact_json import JsonObject
from graph_core.model.schema import ORIGIN, Model, Schema

_FIRST, _MOST, _MOST_LEFT_OUT = 3, 20, 2


class Examples:
    """Takes the first few changed records, and then each that changes in a new way.

    An example has the data `before`, and the entries `after`. Where one row stays one row of its
    model, both hold only the fields that differ, and `key` says which row it is.
    """

    def __init__(self, config: DestinationConfig, converter: Converter, schema: Schema) -> None:
        self._anonymizer, self._schema = converter.anonymizer, schema
        self._is_transformed = bool(converter.transformer.streams)
        self._hides_values, self._has_mask = config.hides_values, converter.mask is not None
        self._seen: set[tuple[str, str]] = set()
        self._changed = self._left_out = 0

    def of(self, record: JsonObject, entries: list[Entry]) -> JsonObject | None:
        if not (self._is_transformed or self._hides_values):
            return None
        if not entries:
            self._left_out += 1
            return self._whole(record, entries) if self._left_out <= _MOST_LEFT_OUT else None
        if self._changed == _MOST:
            return None
        given, made = sole_entry(record.get("data")), entries[0]
        model = self._schema.models.get(made.model)
        if not (given and model and [entry.name for entry in entries] == [given.name]):
            is_wanted = self._is_wanted({(entry.name, "") for entry in entries})
            return self._whole(record, entries) if is_wanted else None
        names = self._differences(model, given.body, made.body)
        if not (names and self._is_wanted({(made.name, name) for name in names})):
            return None
        before = _only(names, given.body)
        return {
            "key": _only(model.key, made.row or {}),
            "before": {
                made.name: dict.fromkeys(before, WITHHELD) if self._hides_values else before
            },
            "after": [{made.name: _only(names, made.body)}],
        }

    def _is_wanted(self, changes: set[tuple[str, str]]) -> bool:
        if self._changed >= _FIRST and changes <= self._seen:
            return False
        self._seen |= changes
        self._changed += 1
        return True

    def _whole(self, record: JsonObject, entries: list[Entry]) -> JsonObject:
        before = self._anonymizer.showable(record).get("data", {})
        return {"before": before, "after": [{entry.name: entry.body} for entry in entries]}

    def _differences(self, model: Model, before: JsonObject, after: JsonObject) -> list[str]:
        """The fields that differ, apart from those that no copy carries or that any copy sets."""
        names = [name for name in before | after if before.get(name, ...) != after.get(name, ...)]
        carried = model.data_names()
        ignored = {name for name in model.fields if name not in carried}
        if not model.is_plain and not (self._is_transformed and before.get(ORIGIN)):
            ignored.add(ORIGIN)
        if self._has_mask:  # The input's own names could be values.
            ignored.update(before.keys() - after.keys() - set(carried))
        if not self._is_transformed:  # These only repeat what their targets' examples show.
            ignored.update(name for name in model.references if after.get(name))
        return [name for name in names if name not in ignored]


def _only(names: list[str] | tuple[str, ...], row: JsonObject) -> dict[str, Any]:
    return {name: row[name] for name in names if name in row}
