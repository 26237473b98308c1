"""Turns an Airbyte record into entries: transform, then field rules and mask, then origin."""

import logging
from collections.abc import Collection
from contextlib import suppress
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from destination_graph.config import DestinationConfig
from destination_graph.privacy.exclude_and_redact import FieldRules
from destination_graph.privacy.mask_rows import Masking
from destination_graph.privacy.mask_rules import MaskFile
from destination_graph.privacy.placeholders import COPY_AGAIN, NameCheck, mark_gaps, withheld
from destination_graph.records.entries import Entry, entries_in, sole_entry
from destination_graph.records.streams import (
    connection_origin,
    is_graph_stream,
    transformed_streams,
)
from destination_graph.records.v1 import V1Records
from destination_graph.transform.foreign_ids import replace_foreign_ids
from destination_graph.transform.origins import Origins, inherit_origin
from graph_core.errors import ConfigError, RowError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model.literals import Unwrapped
from graph_core.model.schema import Schema

if TYPE_CHECKING:
    from destination_graph.transform.expression import Expression

log = logging.getLogger(__name__)


def compile_expression(config: DestinationConfig) -> "Expression | None":
    if config.jsonata_expression is None:
        return None
    if not config.jsonata_expression.strip():
        raise ConfigError("jsonata_expression is empty. Leave it out to copy rows as they are.")
    from destination_graph.transform.expression import (
        Expression,  # Most runs need not load the engine.
    )

    return Expression(
        config.jsonata_expression,
        seconds=config.jsonata_timeout_seconds,
        may_quote_values=not config.hides_values,
    )


class Converter:
    def __init__(self, config: DestinationConfig, streams: Collection[str], schema: Schema) -> None:
        self._schema, self._streams = schema, streams
        self._v1 = V1Records(schema)
        self.transformed = transformed_streams(config, streams)
        self._expression = compile_expression(config)
        has_rules = config.exclude_fields_map or config.redact_fields_map
        self._rules = FieldRules(config, schema) if has_rules else None
        self.mask = None if config.mask is None else MaskFile(config, schema)
        self.masking = Masking(self.mask, schema) if self.mask else None
        self._check_names = self.mask and NameCheck(schema)
        self.origins = Origins(
            connection_origin(config, streams),
            config.accept_input_records_origin,
            config.replace_origin_map,
        )
        self._records_transformed = self._entries_made = 0
        self._has_one_origin = bool(config.origin) and not config.accept_input_records_origin
        for name in set(config.jsonata_destination_models) - {"*"}:
            schema.model(name, ConfigError)

    @property
    def has_redacted_keys(self) -> bool:
        return bool(self._rules and self._rules.has_redacted_keys)

    @property
    def made_nothing(self) -> str | None:
        """Says so, if the expression has left out every record that it was given."""
        if self._entries_made or not self._records_transformed:
            return None
        return (
            f"the expression made nothing of any record, out of {self._records_transformed:,}. "
            "Its paths must start with `data.`, as in `data.vcs_User`"
        )

    def warn_of_idle_settings(self) -> None:
        if self.made_nothing:
            log.warning("Nothing was copied, because %s.", self.made_nothing)
        self.origins.warn_of_idle_replacements()

    def convert(self, message: JsonObject) -> list[Entry]:
        record = message["record"]
        stream = record.get("stream")
        if message.get("converted") is True:
            return self._replayed(message)
        if record.get("withheld") is True:
            raise RowError(f"The mask withheld all of it. {COPY_AGAIN}")
        if type(stream) is not str or stream not in self._streams:
            listed = f" The catalog has {', '.join(self._streams) or 'no stream'}."
            hint = suggestion(str(stream), self._streams) or listed
            raise RowError(f"Its stream, {stream}, is not in the catalog.{hint}")
        is_transformed = stream in self.transformed
        if message.get("needs_transform") is True and not is_transformed:
            raise ConfigError(
                "This file has records that an expression failed on, and they must not be written "
                "untransformed. Replay it with the corrected expression (--transform)."
            )
        entries = self._transform(record) if is_transformed else self._entries(record.get("data"))
        for entry in entries:
            if self._rules:
                self._rules.apply(entry)
            if self.masking:
                self.masking.apply(entry)
            if not self._schema.is_plain(entry.model):
                self.origins.assign(entry)
        return entries

    def _entries(self, data: Any) -> list[Entry]:
        entries = entries_in(self._v1.unnested(data), self._schema.models)
        for entry in entries:
            self._v1.lift_metadata(entry)
        return entries

    def _replayed(self, message: JsonObject) -> list[Entry]:
        """A line of a rejects file takes only the steps that are harmless a second time."""
        entries = entries_in(message["record"].get("data"), self._schema.models)
        masked_by = str(message.get("masked_by") or "")
        if masked_by and self.mask and masked_by != self.mask.fingerprint:
            raise ConfigError(
                "This file has rows that another mask or key has masked, which would not join "
                "with this one's. To write them as they are, replay it with no mask."
            )
        for entry in entries:
            entry.has_foreign_id = message.get("has_foreign_id") is True
            if self._rules:
                self._rules.apply(entry)
            if masked_by:
                entry.masked_by = masked_by
                mark_gaps(entry, self._schema)
            elif self.masking:
                self.masking.apply(entry)
            if self._has_one_origin and not self._schema.is_plain(entry.model):
                self.origins.assign(entry)
        return entries

    def _transform(self, record: JsonObject) -> list[Entry]:
        assert self._expression
        unwrapped = Unwrapped(record.get("data"))
        if unwrapped.has_literals:
            record = record | {"data": unwrapped.data}
        result = self._expression.apply(record)
        try:
            if self._check_names:
                self._check_names(result, record)
            outputs = result if type(result) is list else [result]
            # A misspelt path leaves `{}`, which must not pass for a filter's "nothing".
            kept = (output for output in outputs if output or output == {})
            entries = [entry for output in kept for entry in self._entries(output)]
        except RowError as error:
            raise RowError(f"The expression's result is not a row. {error}") from None
        for entry in entries if unwrapped.has_literals else ():
            self._restore_literals(entry, unwrapped)
        self._records_transformed += 1
        self._entries_made += len(entries)
        data = self._v1.unnested(record.get("data"))
        if is_graph_stream(record["stream"]) and (source := sole_entry(data)):
            self._v1.lift_metadata(source)
            for entry in (e for e in entries if not self._schema.is_plain(e.model)):
                inherit_origin(entry, source)
                if entry.operation in ("Deletion", "Update"):
                    replace_foreign_ids(self._schema, entry, source)
        return entries

    def _restore_literals(self, entry: Entry, unwrapped: Unwrapped) -> None:
        """jsonb holds only what the expression saw, and an array takes no other type's text."""
        if (model := self._schema.models.get(entry.model)) and (row := entry.row):
            for name in row.keys() & model.fields.keys():
                field = model.fields[name]
                if field.type != "jsonb" or field.is_list:
                    row[name] = unwrapped.restore(name, row[name], may_be_renamed=not field.is_list)

    def showable(self, record: JsonObject) -> JsonObject:
        """An input record without what the field rules and the mask hide."""
        if self.mask:
            return withheld(record, self._schema)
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
