"""Gives each row a text id made of its identifying columns, and builds conditions on such ids."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from graph_core import exact_json
from graph_core.dialects.interface import Condition
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Key
from graph_core.model.schema import Field
from graph_core.model.values import as_input, key_converter, key_value

_ALIAS = "_ferryId"  # A user's query will not have it.


class RowIds:
    """The ids of one table: the text of a single text column, or else a JSON list of values."""

    def __init__(self, fields: Sequence[Field]) -> None:
        # An enum can be sorted but has no `_gt`, so enums sort last, and only break ties.
        self._ordered = [field for field in fields if not field.choices]
        self._fields = [*self._ordered, *(field for field in fields if field.choices)]
        self._is_text = [(f.type, f.is_list, f.choices) for f in fields] == [("String", False, ())]
        self._aliases = [f"{_ALIAS}{place or ''}" for place in range(len(fields))]
        self._canonical = [key_converter(field) for field in self._fields]
        self.columns = tuple(field.name for field in self._fields)
        self.selection = " ".join(map("{}: {}".format, self._aliases, self.columns))

    def take(self, rows: list[JsonObject]) -> list[str]:
        """Removes `selection` from the rows of a reply, and gives their ids."""
        try:
            columns = [[row.pop(alias) for row in rows] for alias in self._aliases]
        except (KeyError, TypeError, AttributeError):
            raise ServerError("The server sent a page that is not the one asked for.") from None
        if self._is_text:
            return columns[0]
        return [exact_json.encode(values).decode() for values in zip(*columns, strict=True)]

    def key(self, row_id: str) -> Key:
        return tuple(make(v) for make, v in zip(self._canonical, self._values(row_id), strict=True))

    def record(self, row_id: str) -> JsonObject:
        return dict(zip(self.columns, self._values(row_id), strict=True))

    def among(self, ids: Sequence[str]) -> Condition:
        if self._is_text:
            return {self.columns[0]: {"_in": ids}}
        return among(self._fields, [self.key(row_id) for row_id in ids])

    def position(self, earlier: str | None, ids: list[str]) -> str:
        """Where a scan is after one more page: its last id, or all the ids that tie with it."""
        if len(self._ordered) == len(self._fields):
            return ids[-1]
        last = self._sorted_values(ids[-1])
        passed = [*exact_json.decode(earlier or "[]"), *ids]
        return exact_json.encode([i for i in passed if self._sorted_values(i) == last]).decode()

    def after(self, position: str) -> Condition:
        ties = exact_json.decode(position) if len(self._ordered) < len(self._fields) else []
        values = self._sorted_values(ties[0] if ties else position)
        rest: Condition | None = {"_not": self.among(ties)} if ties else None
        for field, value in reversed(list(zip(self._ordered, values, strict=True))):
            bound = as_input(field, value)
            greater = {field.name: {"_gt": bound}}
            # With `_gte` outside the `_or`, the database starts in the index where it left off.
            rest = {field.name: {"_gte": bound}, "_or": [greater, rest]} if rest else greater
        assert rest
        return rest

    def through(self, position: str) -> Condition:
        if self._is_text:
            return {self.columns[0]: {"_lte": position}}
        return {"_not": self.after(position)}

    def _values(self, row_id: str) -> list[Any]:
        values: list[Any] = [row_id] if self._is_text else exact_json.decode(row_id)
        return values

    def _sorted_values(self, row_id: str) -> list[Any]:
        return self._values(row_id)[: len(self._ordered)]


def among(fields: Sequence[Field], keys: Sequence[Key]) -> Condition:
    """Builds a condition for the rows whose `fields` hold one of the keys."""
    # Keys mostly differ in one column, so one `_in` there stands for many branches.
    varied = max(range(len(fields)), key=lambda i: len({key[i] for key in keys}))
    branches: defaultdict[Key, list[Hashable]] = defaultdict(list)
    for key in keys:
        branches[(*key[:varied], key[varied] is None, *key[varied + 1 :])].append(key[varied])
    return {
        "_or": [
            {
                field.name: _one_of(field, choices if i == varied else [part])
                for i, (field, part) in enumerate(zip(fields, shared, strict=True))
            }
            for shared, choices in branches.items()
        ]
    }


def _one_of(field: Field, parts: list[Hashable]) -> JsonObject:
    if parts == [None]:
        return {"_is_null": True}
    return {"_in": [as_input(field, key_value(part)) for part in parts]}
