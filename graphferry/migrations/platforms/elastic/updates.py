"""Rejects an `update` or `upsert` that would change more or less than its rows say."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa

from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.migrations.arrow import values
from graphferry.migrations.platform_api import MissingError
from graphferry.migrations.platforms.elastic import source_fields
from graphferry.migrations.platforms.elastic.curl import reason_of
from graphferry.migrations.platforms.elastic.index import Elastic, Node


def check_index(node: Node) -> None:
    """Raises if `_source` omits a field. An update rebuilds the document from `_source`."""
    with suppress(MissingError):
        if lost := source_fields.left_out(node.indices()):
            raise GraphferryError(
                f"The mapping's _source does not keep {lost[0]}, so an update would erase it. "
                "Write whole documents, with savemode index."
            )


def check_stored(
    node: Node, config: Elastic, places: Sequence[JsonObject], rows: Sequence[JsonObject]
) -> None:
    """Raises if an update would keep a value that a row nulls, or round a stored number.

    Each of `places` has a document's `_id` and `routing`.
    """
    found = node.call("POST", f"{node.path}/_mget", {"docs": places})["docs"]
    for row, stored in zip(rows, found, strict=True):
        if error := stored.get("error"):
            raise GraphferryError(f"A stored document cannot be read: {reason_of(error)}")
        for name, old in stored.get("_source", {}).items():
            is_nulled = name in row and row[name] is None and old is not None
            if is_nulled and config.esoptions.writes_nulls is None:
                raise GraphferryError(
                    f"The column {name} has a null where the document holds a value. Set "
                    "es.spark.dataframe.write.null in esoptions: true replaces such values with "
                    "null, and false leaves them."
                )
            is_replaced = row.get(name) is not None or (is_nulled and config.esoptions.writes_nulls)
            if not _is_short(_unmerged(old, row.get(name)) if is_replaced else old):
                raise GraphferryError(
                    f"A stored document has a number in {name} that an update would round. "
                    "Write whole documents, with savemode index."
                )


def _unmerged(old: Any, new: Any) -> Any:
    """The part of an old value that an update keeps.

    Objects are merged, and all else is replaced.
    """
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return None
    return [_unmerged(value, new[name]) if name in new else value for name, value in old.items()]


def short_leaf(column: str, array: pa.Array) -> list[Any]:
    """Converts values for an update. Raises for a number that a double would round."""
    found = values.json_leaf(array)
    if not all(map(_is_short, found)):
        raise GraphferryError(
            f"The column {column} has a number that an update would round. "
            "Use savemode index, or make it text."
        )
    return found


def _is_short(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_short, value.values() if isinstance(value, dict) else value))
    return type(value) is not Decimal or values.fits_double(value)
