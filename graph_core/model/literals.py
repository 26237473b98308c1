"""Values that JSON cannot hold exactly, carried in records as PostgreSQL's own text.

A JSON null is `{"$graphferry": "null"}`, to keep it apart from SQL's NULL. Most other literals also
have a member `value`, which is what GraphQL shows: a geometry's GeoJSON, for example.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from graph_core import exact_json
from graph_core.exact_json import JsonObject

TEXT, VALUE = "$graphferry", "value"
JSON_NULL = {TEXT: "null"}


def is_literal(value: Any) -> bool:
    return type(value) is dict and type(value.get(TEXT)) is str


def shown(value: Any) -> Any:
    """Returns a value as GraphQL shows it. A literal with no `value` member is left as it is."""
    if not is_literal(value):
        return value
    return None if value == JSON_NULL else value.get(VALUE, value)


def of_json(text: str, *, keeps_spacing: bool) -> Any:
    """Parses a `json` or `jsonb` column's text, or keeps a literal if parsing would lose some."""
    with suppress(ValueError):
        parsed = exact_json.decode(text)
        if parsed is not None and not is_literal(parsed) and "\\u0000" not in text:
            is_whole = not keeps_spacing or exact_json.encode(parsed) == text.encode()
            return parsed if is_whole else {TEXT: text, VALUE: parsed}
    return {TEXT: text}


class Unwrapped:
    """A record's data with its literals replaced by objects and lists, for a transform to read."""

    def __init__(self, data: Any) -> None:
        self._originals: dict[tuple[str | None, bytes], Any] = {}
        self.data = data
        self.has_literals = any(is_literal(value) for row in _rows(data) for value in row.values())
        if self.has_literals:
            self.data = exact_json.decode(exact_json.encode(data))
            for row in _rows(self.data):
                self._unwrap(row)

    def _unwrap(self, row: JsonObject) -> None:
        for name, held in row.items():
            if type(value := shown(held)) in (dict, list):
                row[name], text = value, exact_json.encode(value)
                self._originals[name, text] = held
                self._originals.setdefault((None, text), held)

    def restore(self, name: str, value: Any, *, may_be_renamed: bool) -> Any:
        """Returns the original literal if the value is unchanged, or else the value."""
        if type(value) not in (dict, list):
            return value
        text = exact_json.encode(value)
        other = self._originals.get((None, text), value) if may_be_renamed else value
        return self._originals.get((name, text), other)


def _rows(data: Any) -> Iterator[JsonObject]:
    """The rows of a Flat or a Nested record."""
    for held in data.values() if type(data) is dict else ():
        yield from (row for row in (held if type(held) is list else [held]) if type(row) is dict)
