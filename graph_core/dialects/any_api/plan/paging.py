"""Tells from a field's arguments and type how its list is read page by page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from graphql import GraphQLArgument, GraphQLField, Undefined, get_named_type, is_composite_type

from graph_core.dialects.user_query import is_list

_OFFSETS = [
    (size, start) for size in ("limit", "first", "take") for start in ("offset", "skip", "start")
]
_PAGING_WORDS = {"first", "last", "limit", "take", "offset", "skip", "after", "before", "cursor"}
_PAGING_WORDS |= {"page", "perpage", "pagesize", "pagination", "paging", "nexttoken", "pagetoken"}
_PAGING_WORDS |= {"pagenumber", "pagenum", "pageno", "pageindex", "maxresults", "top"}
# These may be filters too, but not with a number for a default.
_SIZE_WORDS = {"count", "size", "max", "num", "n"}
# Where a connection has both, the first one counts the rows that meet its arguments.
_TOTALS = ("filteredCount", "totalCount", "total_count", "total")


@dataclass(frozen=True)
class Paging:
    """A Relay connection, or a list with a limit and an offset."""

    size: str
    """The argument that says how many rows to give."""
    start: str
    """The argument that says where to start."""
    item: Any
    """The type of the rows."""
    holders: tuple[str, ...] = ()
    """The fields of the connection that list its rows or edges. A bare list has none."""
    total: str | None = None
    has_cursors: bool = False
    """Each edge has a cursor."""
    has_end_cursor: bool = False

    @property
    def is_relay(self) -> bool:
        return self.start == "after"


def paging_of(field: GraphQLField) -> Paging | None:
    kind = get_named_type(field.type)
    offsets = next((pair for pair in _OFFSETS if field.args.keys() >= set(pair)), None)
    if is_list(field.type):
        return Paging(*offsets, kind) if offsets and is_composite_type(kind) else None
    fields, lists = fields_of(kind), lists_in(kind)
    total = next((name for name in _TOTALS if name in fields), None)
    edge = fields_of(lists.get("edges"))
    item = get_named_type(edge["node"].type) if "node" in edge else lists.get("nodes")
    if item is None and len(lists) == 1 and "id" not in fields:
        [item] = lists.values()
    if not is_composite_type(item):
        return None
    holders = (*(name for name in lists if lists[name] is item), *["edges"] * ("node" in edge))
    info = fields_of(get_named_type(fields["pageInfo"].type)) if "pageInfo" in fields else {}
    cursors = "cursor" in edge, "endCursor" in info
    if field.args.keys() >= {"first", "after"} and "hasNextPage" in info and any(cursors):
        return Paging("first", "after", item, holders, total, *cursors)
    return Paging(*offsets, item, holders, total) if offsets else None


def order_by(field: GraphQLField, key: Sequence[str]) -> str:
    """The arguments that sort a list with offsets by its key, as in Hasura, Prisma and their like.

    Without an order, a database may move an unread row behind the position.
    """
    paging = paging_of(field)
    name = next((name for name in ("order_by", "orderBy", "order") if name in field.args), None)
    if not (paging and name and key) or paging.is_relay:
        return ""
    terms, fields = [], fields_of(get_named_type(field.args[name].type))
    for part in key:
        ways = getattr(get_named_type(fields[part].type), "values", ()) if part in fields else ()
        terms += [f"{{{part}: {way}}}" for way in ways if way in ("asc", "ASC")][:1]
    if len(terms) < len(key) or (key[1:] and not is_list(field.args[name].type)):
        return ""  # An order with ties is less stable than none.
    return f"({name}: [{', '.join(terms)}])" if key[1:] else f"({name}: {terms[0]})"


def unknown_paging(field: GraphQLField) -> list[str]:
    """The arguments by which a list of objects is paged in some other way, if it is."""
    kind = get_named_type(field.type)
    holds_list = is_composite_type(kind) if is_list(field.type) else bool(lists_in(kind))
    if not holds_list or paging_of(field):
        return []
    return [name for name, argument in field.args.items() if _pages(name, argument)]


def _pages(name: str, argument: GraphQLArgument) -> bool:
    word, kind = name.lower().replace("_", ""), get_named_type(argument.type)
    has_default = argument.default is not None or argument.default_value is not Undefined
    return word in _PAGING_WORDS or (word in _SIZE_WORDS and kind.name == "Int" and has_default)


def listed_type(field: GraphQLField) -> Any:
    """The type of the objects that a field lists, in any way. None if it lists none."""
    kind = get_named_type(field.type)
    if paging := paging_of(field):
        return paging.item
    if is_list(field.type):
        return kind if is_composite_type(kind) else None
    if not unknown_paging(field):
        return None
    lists = lists_in(kind)
    edge = fields_of(lists.get("edges"))
    return get_named_type(edge["node"].type) if "node" in edge else next(iter(lists.values()))


def fields_of(kind: Any) -> dict[str, GraphQLField]:
    """A type's fields. A union or a scalar has none."""
    return getattr(kind, "fields", {})


def lists_in(kind: Any) -> dict[str, Any]:
    """A type's lists of objects, each with the type of its items."""
    lists = {n: get_named_type(f.type) for n, f in fields_of(kind).items() if is_list(f.type)}
    return {name: item for name, item in lists.items() if is_composite_type(item)}
