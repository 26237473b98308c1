"""Takes one page of a list out of a reply."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from graph_core import exact_json
from graph_core.dialects.any_api.plan.rewriter import CURSORS, PAGE, TOTAL, TYPE
from graph_core.dialects.any_api.plan.selection import Selected
from graph_core.errors import ServerError


class Fetched(NamedTuple):
    """One page of a list."""

    lists: dict[str, list[Any]]
    """The items of `nodes`, of `edges` or of the bare list, by alias. All are of one length."""
    asked: int
    """How many rows were asked for."""
    identities: list[bytes | None]
    """A digest of each row's key or, without one, of the whole row. None stands for a null."""
    has_next: bool | None = None
    end_cursor: str | None = None
    cursors: list[str] | None = None
    total: int | None = None
    versions: Sequence[bytes | None] = ()
    """A digest of each row's values, unless its key is sure to be unique."""

    @property
    def length(self) -> int:
        return len(next(iter(self.lists.values())))


def page_in(listed: Selected, value: Any, asked: int) -> Fetched:
    """Reads a list's value, and takes the helpers out of it. The identities are left empty."""
    if listed.is_list or not listed.holders:
        lists = {listed.alias: value if listed.is_list else [value]}
    else:
        lists = {holder.alias: value.get(holder.alias) for holder in listed.holders}
    lengths = {len(items) if type(items) is list else None for items in lists.values()}
    if None in lengths or len(lengths) > 1:
        found = "null for its rows" if None in lengths else "lists of different lengths"
        raise ServerError(f"The server's reply has {found} in {listed}.")
    if listed.is_list or not listed.paging:
        return Fetched(lists, asked, [])
    info, edges, total = (value.pop(name, None) for name in (PAGE, CURSORS, TOTAL))
    if listed.paging.is_relay and type((info or {}).get("hasNextPage")) is not bool:
        raise ServerError(f"The server's reply does not say whether {listed} has more rows.")
    cursors = [edge["cursor"] for edge in edges or () if edge and edge["cursor"]]
    total = int(total) if str(total).isdigit() else None
    has_next, end = (info["hasNextPage"], info.get("endCursor")) if info else (None, None)
    is_one_each = {len(cursors), len(set(cursors))} == lengths
    return Fetched(lists, asked, [], has_next, end, cursors if is_one_each else None, total)


def objects_in(listed: Selected, page: Fetched) -> list[Any]:
    """The rows of a page, taken out of their edges."""
    _, *way = listed.items
    items = page.lists[(way[0] if way else listed).alias]
    return [edge and edge.get(way[1].alias) for edge in items] if way[1:] else items


def identified(
    listed: Selected, page: Fetched, keys: list[Any] | None = None, *, by_edge: bool = False
) -> Fetched:
    """Adds the identities and versions. `keys` has each row's key, if that is not its object's.

    With `by_edge`, two edges to one object are two rows if they say different things.
    """
    item, objects = listed.items[-1], objects_in(listed, page)
    said = [
        [edge and edge.get(child.alias) for edge in page.lists[edges.alias]]
        for edges in listed.holders
        for child in edges.children
        if edges.name == "edges" and child.name not in ("cursor", "node") and not child.has_paging
    ]
    if keys is None and not item.key:
        return page._replace(identities=digests(objects, zip(objects, *said, strict=True)))
    is_unique = keys is None and (by_edge or not said) and item.query.keys.is_unique(item.kind)
    keys = keys or _values(objects, [*item.key.values(), TYPE])
    identities = digests(objects, zip(keys, *said, strict=True) if by_edge else keys)
    page = page._replace(identities=identities)
    if is_unique:
        return page
    values = _values(objects, [child.alias for child in item.children if not child.has_paging])
    return page._replace(versions=digests(objects, zip(keys, values, *said, strict=True)))


def _values(objects: list[Any], aliases: list[str]) -> list[Any]:
    return [one and [one.get(alias) for alias in aliases] for one in objects]


def digests(objects: Sequence[Any], values: Iterable[Any]) -> list[bytes | None]:
    return [
        None if held is None else blake2b(exact_json.encode(value), digest_size=12).digest()
        for held, value in zip(objects, values, strict=True)
    ]
