"""Asks in one request what would show a change in any of a graph's models."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from graph_core.dialects.cursors import changed_since
from graph_core.dialects.interface import Condition, Glimpse
from graph_core.dialects.tables.api import COUNT, Api
from graph_core.http.graphql_client import rows_at

OUTLINE = """query outline { __schema {
  queryType { fields { name args { name } type { ofType { ofType { ofType {
    description fields { name type { name ofType { name ofType { name ofType { name } } } } }
  } } } } } }
  types { enumValues { name } }
} }"""
"""Every table's fields and every enum's values. Hasura shows keys in arguments and descriptions."""
_NEWEST = 100


def glimpses(
    api: Api, since: datetime | None, counted: Collection[str], totals: bool, models: Sequence[str]
) -> list[Glimpse]:
    """Only the `counted` models can be counted."""

    def roots(name: str) -> Iterator[tuple[str, Condition, str, str]]:
        binding = api.bindings[name]
        if recent := changed_since(binding.model, since):
            cursor = binding.name(str(binding.model.cursor))
            ties = "".join(
                f" {{{column}: {binding.word('asc')}}}" for column in binding.ids.columns
            )
            order = f"{binding.word('order_by')}: [{{{cursor}: {binding.word('desc')}}}{ties}]"
            fields = f"{binding.ids.selection} {cursor}"
            yield name, recent, binding.select, f", {order}, limit: {_NEWEST}) {{ {fields} }}"
        else:
            yield name, {}, binding.select, ", limit: 1) { __typename }"
        if name in counted:
            for where in [recent] * bool(recent) + [{}] * totals:
                yield name, where, str(binding.aggregate), COUNT

    asked = [list(roots(name)) for name in models]
    data = api.ask_each("glance", [r for own in asked for r in own], can_shrink=len(models) > 1)
    found, place = [], 0
    for own in asked:
        counts = [data.get(f"p{place + n}") for n in range(1, len(own))]
        found.append(Glimpse(rows_at(data, f"p{place}"), counts))
        place += len(own)
    return found
