"""Finds the rows that a row refers to. Writing a row creates those that are missing."""

from collections.abc import Iterable, Iterator
from typing import cast

from graph_core.model.rows import Key, Row, token
from graph_core.model.schema import Schema

_MAX_SEEN, _MAX_SEEN_BYTES = 20_000, 8 << 20


class ReferencedRows:
    """Follows references, also those inside keys, and remembers the recent ones."""

    def __init__(self, schema: Schema) -> None:
        self._in_key = {
            model.name: [
                (place, model.references[name].model)
                for place, name in enumerate(model.key)
                if name in model.references
            ]
            for model in schema.models.values()
        }
        self._references = {
            model.name: [(r.name, r.model) for r in model.references.values()]
            for model in schema.models.values()
        }
        self._models = schema.models
        self._seen: set[tuple[str, Key]] = set()
        self._seen_bytes = 0

    def leading_to(self, models: Iterable[str]) -> set[str]:
        """The models whose references can name a row of these, even from inside another's key."""
        named = set(models)
        while more := {
            name
            for name, parts in self._in_key.items()
            if name not in named and any(target in named for _, target in parts)
        }:
            named |= more
        return {name for name, model in self._models.items() if named.intersection(model.targets())}

    def behind(self, model: str, key: Key) -> Iterator[bytes]:
        """The tokens of a row and of all the rows that its key names."""
        yield token(model, key)
        for inner, part in self._of_key(model, key):
            yield from self.behind(inner, part)

    def unseen(self, row: Row) -> list[tuple[str, bytes]]:
        """The model and token of each row that this one refers to, except recently given ones."""
        found, pending = [], self._of_key(row.model, row.key)
        for name, model in self._references[row.model]:
            if (key := row.values.get(name)) is not None:
                pending.append((model, key))
        for target in pending:
            if target not in self._seen:
                if len(self._seen) >= _MAX_SEEN or self._seen_bytes >= _MAX_SEEN_BYTES:
                    self.forget()
                self._seen.add(target)
                found.append((target[0], token(*target)))
                self._seen_bytes += len(found[-1][1])
                pending += self._of_key(*target)
        return found

    def forget(self) -> None:
        self._seen.clear()
        self._seen_bytes = 0

    def _of_key(self, model: str, key: Key) -> list[tuple[str, Key]]:
        return [
            (target, cast(Key, key[place]))
            for place, target in self._in_key[model]
            if key[place] is not None
        ]
