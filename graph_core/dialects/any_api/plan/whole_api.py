"""Plans the read of an API for which there is no query."""

from collections.abc import Callable, Sequence

from graph_core.dialects.any_api.plan.discovery import Discovery
from graph_core.dialects.any_api.plan.keys import Keys
from graph_core.dialects.any_api.plan.rows import Rows
from graph_core.dialects.any_api.plan.selection import Query
from graph_core.dialects.user_query import parse_query
from graph_core.model.schema import Schema


class WholeApi:
    """The models that an API lists at its root, and the queries of each."""

    def __init__(self, keys: Keys) -> None:
        self._found = Discovery(keys)
        self.queries = {
            name: [Rows(Query(keys, parse_query(q.text), {}), q.links) for q in generated]
            for name, generated in self._found.queries.items()
        }

    def schema(self, have_rows: Callable[[Sequence[str]], list[bool]]) -> Schema:
        """A list without a key is a loss only if it has rows, and they are not a view of others."""
        models = {name: queries[0].model for name, queries in self.queries.items()}
        keyless = [name for name, model in models.items() if not model.key]
        views = tuple(filter(self._found.is_view, keyless))
        tables = [name for name in keyless if name not in views]
        unreadable = dict(self._found.unreadable)
        for name, has_rows in zip(tables, have_rows(tables), strict=True):
            if has_rows:
                unreadable[name] = f"it has no key. Name one with --src.model_keys.{name} A,B"
        kept = {n: m for n, m in models.items() if n not in views and n not in unreadable}
        left_out = tuple(sorted(self._found.left_out))
        return Schema(kept, views, unreadable=unreadable, left_out=left_out)
