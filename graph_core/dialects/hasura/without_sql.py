"""Refuses what GraphQL alone would copy wrongly, on a server whose SQL cannot be used."""

from collections.abc import Collection, Iterable
from itertools import compress

from graph_core.dialects.hasura.roles import NEEDS_SQL
from graph_core.dialects.hasura.sql.input_rows import SPATIAL_TYPES
from graph_core.dialects.hasura.tables import Table
from graph_core.dialects.interface import Condition, Graph, Page
from graph_core.dialects.tables.api import Api
from graph_core.dialects.tables.bindings import Binding
from graph_core.errors import ConfigError
from graph_core.model.values import array_text

_HAS_VALUE = {"_is_null": False}
_SAMPLE = 100


def refuse_inexact(graph: Graph, table: Table, names: Collection[str]) -> None:
    """Raises ConfigError, before any row is read, if GraphQL may change these columns' values."""
    probes = {name: where for name in names if (where := _inexact(table, name))}
    if found := list(compress(probes, graph.exists([(table.name, w) for w in probes.values()]))):
        raise _refusal(table, found)


def refuse_partition(api: Api, table: Table, others: Iterable[Table]) -> None:
    """Raises ConfigError if the table seems to be a partition or child of another.

    Without the catalog, the only sign is that a sample of its rows shows in that table too.
    """
    for other in (other for other in others if not other.tracked and _may_be_parent(other, table)):
        columns, ids = list(other.shown), api.bindings[other.name].ids
        if own := [row for _, row in api.select(table.name, {}, columns, most=_SAMPLE)]:
            keys = [{name: {"_eq": row[name]} for name in ids.columns} for row in own]
            is_keyed = all(row[name] is not None for row in own for name in ids.columns)
            found = api.select(other.name, {"_or": keys}, columns) if is_keyed else ()
            shown = [row for _, row in found]
            if all(row in shown for row in own):
                raise ConfigError(
                    f"The rows of {table.name} show in {other.name} too, as those of a partition "
                    "or child table do, so they could be copied twice. Add "
                    f"--exclude-models {table.name}. To tell them apart takes {NEEDS_SQL}."
                )


def _may_be_parent(parent: Table, child: Table) -> bool:
    """Compares the tables' columns. If they are equal, the shorter name is taken for the parent."""
    own, theirs = ({(f.name, f.type) for f in t.shown.values()} for t in (parent, child))
    return bool(parent.roots.key) and (
        own < theirs or (own == theirs and len(parent.name) < len(child.name))
    )


def check_page(
    graph: Graph, table: Table, binding: Binding, columns: dict[str, str], page: Page
) -> Page:
    """Refuses a page that has a composite value, or an array that does not start at index 1."""
    for alias, name in columns.items():
        field = table.field(name)
        pairs = [(s.id, r[alias]) for s, r in zip(page.stamps, page.rows, strict=True) if r[alias]]
        if field.type == "jsonb" or not pairs:
            continue
        items = (item for _, value in pairs for item in (value if field.is_list else [value]))
        if any(type(item) is dict for item in items):
            raise _refusal(table, [name])
        if field.is_list:
            # An array equals only one with the same bounds.
            differing = [
                binding.ids.among([row_id]) | {name: {"_neq": array_text(field, value)}}
                for row_id, value in pairs
            ]
            if graph.exists([(table.name, {"_or": differing})])[0]:
                raise _refusal(table, [name])
    return page


def _inexact(table: Table, name: str) -> Condition:
    field = table.field(name)
    if field.type == "jsonb" and not field.is_list:
        # Of all that `[null]` contains, only a JSON null is no array.
        return {name: {"_contained_in": [None]}, "_not": {name: {"_contains": []}}}
    is_changed = field.type in ("json", "jsonb", *SPATIAL_TYPES) or name in table.uppercased
    return {name: _HAS_VALUE} if is_changed else {}


def _refusal(table: Table, names: list[str]) -> ConfigError:
    listed = ", ".join(f"{table.name}.{name}" for name in names)
    return ConfigError(
        f"GraphQL may change the values of {listed}, so leave them out with --query or "
        f"--exclude-models. To read them through SQL takes {NEEDS_SQL}."
    )
