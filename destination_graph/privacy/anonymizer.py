"""Applies all the privacy settings to an entry: excluded fields, redaction, and then the mask.

A value that cannot be masked is replaced with a placeholder, which is never written.
"""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from destination_graph.config import DestinationConfig
from destination_graph.privacy.exclude_and_redact import FieldRules
from destination_graph.privacy.mask_rows import RowMasker
from destination_graph.privacy.mask_rules import MaskFile
from destination_graph.records.entries import COPY_AGAIN, WITHHELD, Entry, entries_in
from destination_graph.records.source_status import SourceStatus
from destination_graph.records.v1 import V1Records
from graph_core.airbyte.messages import subject_of
from graph_core.errors import ConfigError, RowError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model, Schema


class Anonymizer:
    """Removes personal data from entries, and from the records that errors and examples show."""

    def __init__(self, config: DestinationConfig, schema: Schema) -> None:
        has_rules = config.exclude_fields_map or config.redact_fields_map
        self._rules = FieldRules(config, schema) if has_rules else None
        self.mask = None if config.mask is None else MaskFile(config, schema)
        self.masker = RowMasker(self.mask, schema) if self.mask else None
        self._schema, self._v1 = schema, V1Records(schema)

    @property
    def has_redacted_keys(self) -> bool:
        return bool(self._rules and self._rules.redacted_keys)

    def check_source(self, source: SourceStatus) -> None:
        if self.mask and source.is_destination:
            raise ConfigError(
                "A graph cannot be masked into itself: its originals would stay beside the "
                "masked rows. Give the mask another destination."
            )

    def apply(self, entries: list[Entry]) -> None:
        """Changes the entries in place. One from a rejects file is not masked a second time."""
        for entry in entries:
            if entry.masked_by and self.mask and entry.masked_by != self.mask.fingerprint:
                raise ConfigError(
                    "This file has rows that another mask or key has masked, which would not join "
                    "with this one's. To write them as they are, replay it with no mask."
                )
            if self._rules:
                self._rules.apply(entry)
            if entry.masked_by:
                _refuse_placeholders(entry, self._schema)
            elif self.masker:
                self.masker.apply(entry)

    def showable(self, record: JsonObject) -> JsonObject:
        """A copy of an input record that is safe to show or save."""
        if self.mask:
            return _withheld(record, self._schema)
        if not self._rules or type(data := record.get("data")) is not dict:
            return record
        shown = deepcopy(data)
        for name, held in self._v1.unnested(shown).items():
            with suppress(RowError):
                entries = entries_in({name: held}, self._schema.models)
                for entry in entries:
                    self._rules.apply(entry)
                bodies = [entry.body for entry in entries]
                if type(held) is list:
                    held[:] = bodies
                else:
                    shown[name] = bodies[0] if bodies else []
        return record | {"data": shown}


def _withheld(record: JsonObject, schema: Schema) -> JsonObject:
    """A record with a placeholder for its data, to show in errors, examples and rejects.

    The mask cannot be applied to it: it names the fields that are written, not the input's.
    """
    name = subject_of(record)
    data = {name: WITHHELD} if name in schema.models else WITHHELD
    kept = {key: record[key] for key in ("stream", "emitted_at") if key in record}
    return kept | {"data": data, "withheld": True}


def _refuse_placeholders(entry: Entry, schema: Schema) -> None:
    """Marks a replayed entry as invalid if it would write a placeholder to the graph."""
    if model := schema.models.get(entry.model):
        for row in entry.body.values() if entry.operation else [entry.body]:
            for name in _withheld_fields(schema, model, row):
                entry.fault = f"The mask withheld the value of {name}. {COPY_AGAIN}"


def _withheld_fields(schema: Schema, model: Model, row: Any) -> Iterator[str]:
    for name, value in row.items() if type(row) is dict else ():
        if value == WITHHELD and (name in model.fields or name in model.references):
            yield f"{model.name}.{name}"
        elif name in model.references:
            yield from _withheld_fields(schema, schema.models[model.references[name].model], value)
