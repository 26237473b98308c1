"""Applies the user's JSONata expression to records, and reads its results as entries."""

import logging
from collections.abc import Collection
from typing import TYPE_CHECKING

from destination_graph.config import DestinationConfig
from destination_graph.records.entries import Entry, is_phantom, sole_entry
from destination_graph.records.reader import RecordReader
from destination_graph.records.streams import is_graph_stream, transformed_streams
from destination_graph.transform.foreign_ids import replace_foreign_ids
from destination_graph.transform.name_check import NameCheck
from graph_core.errors import ConfigError, RowError
from graph_core.exact_json import JsonObject
from graph_core.model.literals import Unwrapped
from graph_core.model.schema import IS_PHANTOM, ORIGIN, Schema

if TYPE_CHECKING:
    from destination_graph.transform.expression import Expression

log = logging.getLogger(__name__)


def check_transform(config: DestinationConfig, streams: Collection[str]) -> bool:
    """Validates the expression against the streams. Returns whether it applies to any."""
    compile_expression(config)
    return bool(transformed_streams(config, streams))


def compile_expression(config: DestinationConfig) -> "Expression | None":
    if config.jsonata_expression is None:
        return None
    if not config.jsonata_expression.strip():
        raise ConfigError("jsonata_expression is empty. Leave it out to copy rows as they are.")
    # Most runs need not load the engine.
    from destination_graph.transform.expression import Expression

    return Expression(
        config.jsonata_expression,
        seconds=config.jsonata_timeout_seconds,
        may_quote_values=not config.hides_values,
    )


class Transformer:
    """Transforms the records of the streams that `jsonata_mode` selects."""

    def __init__(self, config: DestinationConfig, streams: Collection[str], schema: Schema) -> None:
        self.streams = transformed_streams(config, streams)
        self._expression = compile_expression(config)
        self._schema, self._reader = schema, RecordReader(streams, schema)
        self._check_names = None if config.mask is None else NameCheck(schema)
        self._records_transformed = self._entries_made = 0
        for name in set(config.jsonata_destination_models) - {"*"}:
            schema.model(name, ConfigError)

    @property
    def made_nothing(self) -> str | None:
        """An explanation, if the expression has left out every record that it was given."""
        if self._entries_made or not self._records_transformed:
            return None
        return (
            f"the expression made nothing of any record, out of {self._records_transformed:,}. "
            "Its paths must start with `data.`, as in `data.vcs_User`"
        )

    def warn_if_it_made_nothing(self) -> None:
        if self.made_nothing:
            log.warning("Nothing was copied, because %s.", self.made_nothing)

    def applies_to(self, message: JsonObject) -> bool:
        is_transformed = message["record"]["stream"] in self.streams
        if message.get("needs_transform") is True and not is_transformed:
            raise ConfigError(
                "This file has records that an expression failed on, and they must not be written "
                "untransformed. Replay it with the corrected expression (--transform)."
            )
        return is_transformed

    def apply(self, record: JsonObject) -> list[Entry]:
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
            entries = [entry for output in kept for entry in self._reader.entries(output)]
        except RowError as error:
            raise RowError(f"The expression's result is not a row. {error}") from None
        for entry in entries if unwrapped.has_literals else ():
            self._restore_literals(entry, unwrapped)
        self._records_transformed += 1
        self._entries_made += len(entries)
        data = self._reader.v1.unnested(record.get("data"))
        if is_graph_stream(record["stream"]) and (source := sole_entry(data)):
            self._reader.v1.lift_metadata(source)
            for entry in (e for e in entries if not self._schema.is_plain(e.model)):
                _inherit_origin(entry, source)
                if entry.operation in ("Deletion", "Update"):
                    replace_foreign_ids(self._schema, entry, source)
        return entries

    def _restore_literals(self, entry: Entry, unwrapped: Unwrapped) -> None:
        """Puts back the exact database text of the values that the expression left unchanged.

        jsonb holds only what the expression saw, and an array takes no other type's text.
        """
        if (model := self._schema.models.get(entry.model)) and (row := entry.row):
            for name in row.keys() & model.fields.keys():
                field = model.fields[name]
                if field.type != "jsonb" or field.is_list:
                    row[name] = unwrapped.restore(name, row[name], may_be_renamed=not field.is_list)


def _inherit_origin(output: Entry, source: Entry) -> None:
    """Gives a rebuilt row the origin of its input row, or keeps it a phantom."""
    made, original = output.row, source.row
    if original is None or output.model != source.model or output.body.get(ORIGIN):
        return
    if made is None:
        if output.operation == "Update" and original.get(ORIGIN):
            output.body[ORIGIN] = original[ORIGIN]
    elif not made.get(ORIGIN) and not is_phantom(made):
        made |= {name: original[name] for name in (ORIGIN, IS_PHANTOM) if name in original}
