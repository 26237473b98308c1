"""Decides each row's origin."""

import logging
from dataclasses import dataclass, field

from destination_graph.records.entries import Entry
from graph_core.errors import RowError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model.schema import IS_PHANTOM, ORIGIN

log = logging.getLogger(__name__)

_MOST_LISTED = 20


def is_phantom(row: JsonObject) -> bool:
    return row.get(IS_PHANTOM) is True and row.get(ORIGIN) is None


@dataclass(frozen=True)
class Origins:
    connection: str
    accept_input: bool
    replacements: dict[str, str]
    seen: set[str] = field(default_factory=set)
    """The origins that records have brought, before any replacement."""
    written: set[str] = field(default_factory=set)

    def warn_of_idle_replacements(self) -> None:
        seen = sorted(self.seen)
        listed = ", ".join(seen[:_MOST_LISTED]) + ", …" * (len(seen) > _MOST_LISTED)
        for name in sorted(self.replacements.keys() - self.seen) if self.written else ():
            log.warning(
                "No row of this run had the origin %s, so nothing was mapped from it.%s "
                "The origins that were seen: %s.",
                name,
                suggestion(name, seen),
                listed or "none",
            )

    def assign(self, entry: Entry) -> None:
        if (row := entry.row) is not None:
            if not is_phantom(row):
                given = row.get(ORIGIN)
                row[ORIGIN] = self._for(entry.body.get(ORIGIN) if given is None else given, row)
        elif entry.operation == "Update":
            entry.body[ORIGIN] = self._for(entry.body.get(ORIGIN), {})
            patch = entry.body.get("patch")
            if type(patch) is dict and patch.get(ORIGIN) is not None:
                patch[ORIGIN] = self._for(patch[ORIGIN], {})

    def _for(self, given: object, row: JsonObject) -> str:
        # An empty origin means none, except in a graph's own row, where it is a value to copy.
        if not self.accept_input or given is None or (given == "" and IS_PHANTOM not in row):
            origin = self.connection
        elif type(given) is str:
            self.seen.add(given)
            origin = self.replacements.get(given, given)
        else:
            raise RowError("Its origin must be text.")
        self.written.add(origin)
        return origin


def inherit_origin(output: Entry, source: Entry) -> None:
    """A row that an expression rebuilds is still its feed's row, or still a phantom."""
    made, original = output.row, source.row
    if original is None or output.model != source.model or output.body.get(ORIGIN):
        return
    if made is None:
        if output.operation == "Update" and original.get(ORIGIN):
            output.body[ORIGIN] = original[ORIGIN]
    elif not made.get(ORIGIN) and not is_phantom(made):
        made |= {name: original[name] for name in (ORIGIN, IS_PHANTOM) if name in original}
