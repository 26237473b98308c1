"""Leaves out of an upsert the columns that are null in all its rows, which spares the server work.

A column that is left out gets its default, and no schema says what that is. So the first reply
shows it, and if it is not null, the rows are written again with their nulls.
"""

from collections.abc import Collection, Iterable

from graph_core.exact_json import JsonObject


class NullColumns:
    """Learns which of one table's columns are null by default."""

    def __init__(self, optional: Collection[str]) -> None:
        self._optional = optional
        self._is_null_by_default: dict[str, bool] = {}

    def leave_out(self, inputs: list[JsonObject], update: Iterable[str]) -> list[str]:
        """Changes the inputs in place. Returns the columns that the reply must show."""
        unproven = []
        for name in (name for name in update if name in self._optional):
            is_safe = self._is_null_by_default.get(name)
            if is_safe is False:
                for given in inputs:
                    given.setdefault(name, None)
            elif all(given.get(name) is None for given in inputs):
                for given in inputs:
                    given.pop(name, None)
                if is_safe is None:
                    unproven.append(name)
        return unproven

    def were_stored(self, unproven: list[str], returned: list[JsonObject]) -> bool:
        """Whether the columns are null in the rows that a reply shows."""
        found = {name: all(row[name] is None for row in returned) for name in unproven}
        if returned:
            self._is_null_by_default |= found
        return all(found.values())
