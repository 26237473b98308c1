"""Decides the origin with which each row is written."""

import logging
from collections.abc import Collection

from destination_graph.config import DestinationConfig
from destination_graph.records.entries import Entry, is_phantom
from destination_graph.records.streams import connection_origin
from graph_core.errors import RowError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model.schema import IS_PHANTOM, ORIGIN, Schema

log = logging.getLogger(__name__)

_MOST_LISTED = 20


class Origins:
    """Gives each row its origin: its own, a replacement for that, or the connection's."""

    def __init__(self, config: DestinationConfig, streams: Collection[str], schema: Schema) -> None:
        self.connection = connection_origin(config, streams)
        self.written: set[str] = set()
        """The origins that rows have been given."""
        self._seen: set[str] = set()
        """The origins that records have brought, before any replacement."""
        self._accepts_input = config.accept_input_records_origin
        self._has_one_origin = bool(config.origin) and not self._accepts_input
        self._replacements, self._schema = config.replace_origin_map, schema
        self._kept: set[str] = set()
        """The origins that have been seen, and that rows keep as they are."""

    def warn_of_unused_replacements(self) -> None:
        seen = sorted(self._seen)
        listed = ", ".join(seen[:_MOST_LISTED]) + ", …" * (len(seen) > _MOST_LISTED)
        for name in sorted(self._replacements.keys() - self._seen) if self.written else ():
            unused = f"No row of this run had the origin {name}, so nothing was mapped from it."
            hint = suggestion(name, seen)
            log.warning("%s%s The origins that were seen: %s.", unused, hint, listed or "none")

    def assign(self, entries: list[Entry], *, is_replay: bool) -> None:
        """Sets the origins. A replayed row has its own, which must not be replaced twice."""
        if is_replay and not self._has_one_origin:
            return
        for entry in entries:
            given = None if entry.operation else entry.body.get(ORIGIN)
            is_settled = type(given) is str and given in self._kept
            if not is_settled:
                self._assign(entry)

    def _assign(self, entry: Entry) -> None:
        if self._schema.is_plain(entry.model):
            return
        if (row := entry.row) is not None:
            if (given := row.get(ORIGIN)) is not None:
                row[ORIGIN] = self._for(given, row)
            elif not is_phantom(row):
                row[ORIGIN] = self._for(entry.body.get(ORIGIN), row)
        elif entry.operation == "Update":
            entry.body[ORIGIN] = self._for(entry.body.get(ORIGIN), {})
            patch = entry.body.get("patch")
            if type(patch) is dict and patch.get(ORIGIN) is not None:
                patch[ORIGIN] = self._for(patch[ORIGIN], {})

    def _for(self, given: object, row: JsonObject) -> str:
        # An empty origin means none, except in a graph's own row, where it is a value to copy.
        if not self._accepts_input or given is None or (given == "" and IS_PHANTOM not in row):
            origin = self.connection
        elif type(given) is str:
            self._seen.add(given)
            origin = self._replacements.get(given, given)
            if given and origin == given:
                self._kept.add(given)
        else:
            raise RowError("Its origin must be text.")
        self.written.add(origin)
        return origin
