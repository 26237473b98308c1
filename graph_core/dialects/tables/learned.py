"""What is slow to find out about a graph, and holds from one run to the next."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from graph_core.dialects.tables.id_cache import Cache
from graph_core.model.schema import Schema

MAX_CACHED = 100_000

Answer = TypeVar("Answer")


class Caches(NamedTuple):
    """The keys behind the ids that were read, and the ids of the keys that were written."""

    keys: Cache[str, bytes]
    ids: Cache[bytes, str]


class Learned:
    """A graph's introspection and caches. Whoever shares them must watch the graph's outline."""

    def __init__(self) -> None:
        self._answers: dict[str, Any] = {}
        self._caches: tuple[str, Schema, Caches] | None = None

    def introspection(self, question: str, ask: Callable[[], Answer]) -> Answer:
        if question not in self._answers:
            self._answers[question] = ask()
        answer: Answer = self._answers[question]
        return answer

    def caches(self, instance: str, schema: Schema) -> Caches:
        """They start empty for another graph or other keys, which an outline does not show."""
        if self._caches is None or self._caches[:2] != (instance, schema):
            self._caches = instance, schema, Caches(Cache(MAX_CACHED), Cache(MAX_CACHED))
        return self._caches[2]
