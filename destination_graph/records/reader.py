"""Reads the input's lines as Airbyte messages, and their records as entries."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from destination_graph.records.entries import COPY_AGAIN, Entry, entries_in
from destination_graph.records.streams import Streams, is_graph_stream
from destination_graph.records.v1 import V1Records
from graph_core.airbyte import messages
from graph_core.errors import GraphferryError, RowError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Schema

Lines = Iterable[tuple[int, bytes]]
"""The lines of the input, with their numbers."""


def messages_in(lines: Lines, streams: Streams) -> Iterator[tuple[JsonObject, int, int]]:
    """Parses each line. Gives its message, its number and its size."""
    # A host may have cut these streams' records down to the fields that they declare.
    declared = {n for n, s in streams.items() if is_graph_stream(n) and s.fields is not None}
    for number, line in lines:
        try:
            message = messages.parse(line)
        except ValueError as error:
            # It may have been any number of rows, or a state, so not even SKIP passes over it.
            raise GraphferryError(
                f"Line {number} of the input is not an Airbyte message: {error}."
            ) from None
        record = message["record"] if message["type"] == "RECORD" else {}
        # An expression would make nothing of it, which would pass for a filter.
        if record.get("data") == {} and str(record.get("stream")) in declared:
            raise GraphferryError(
                f"The record on line {number} of the input is empty. Airbyte removes the fields "
                "that a stream does not declare: refresh the source's schema."
            )
        yield message, number, len(line)


class RecordReader:
    """Finds the entries in a record, in whichever of the accepted shapes it has them."""

    def __init__(self, streams: Collection[str], schema: Schema) -> None:
        self.v1 = V1Records(schema)
        self._streams, self._models = streams, schema.models

    def validate(self, record: JsonObject) -> None:
        stream = record.get("stream")
        if record.get("withheld") is True:
            raise RowError(f"The mask withheld all of its data. {COPY_AGAIN}")
        if type(stream) is not str or stream not in self._streams:
            listed = f" The catalog has {', '.join(self._streams) or 'no stream'}."
            hint = suggestion(str(stream), self._streams) or listed
            raise RowError(f"Its stream, {stream}, is not in the catalog.{hint}")

    def entries(self, data: Any) -> list[Entry]:
        if type(data) is dict and len(data) == 1:  # Nearly every record has rows of one model.
            [(name, held)] = data.items()
            rows = held if type(held) is list else [held]
            if name in self._models and all(type(r) is dict and "metadata" not in r for r in rows):
                return [Entry(name, "", row) for row in rows]
        entries = entries_in(self.v1.unnested(data), self._models)
        for entry in entries:
            self.v1.lift_metadata(entry)
        return entries

    def rejected_entries(self, message: JsonObject) -> list[Entry]:
        """Reads a line of a rejects file, with the marks of the steps that it has been through."""
        entries = entries_in(message["record"].get("data"), self._models)
        for entry in entries:
            entry.has_foreign_id = message.get("has_foreign_id") is True
            entry.masked_by = str(message.get("masked_by") or "")
        return entries
