"""Checks the lists of which only one page is read, since the server may have cut them short."""

from typing import Any

from graph_core.dialects.any_api.plan.rewriter import BEFORE
from graph_core.dialects.any_api.plan.selection import Selected
from graph_core.dialects.nested_lists import length_of
from graph_core.errors import ServerError


def check_single_pages(selected: Selected, value: Any) -> None:
    """Checks a field's value and all inside it, and takes the helper for `last` out."""
    if selected.lone_first and length_of(value) >= selected.lone_first:
        raise ServerError(
            f"{selected} may have more than its first {selected.lone_first:,} rows, and has no "
            "cursor or offset with which to ask for the rest. Raise first above its length."
        )
    if selected.last and value:
        has_more = (value.pop(BEFORE, None) or {}).get("hasPreviousPage")
        if has_more and (length := length_of(value)) < selected.last:
            raise ServerError(
                f"{selected} gave {length:,} rows for last: {selected.last:,}, and has more. The "
                "server caps its pages, so lower last, or leave it out to read all rows."
            )
    for child in selected.children:
        if child.has_single_page:
            _check_in(value, child)


def _check_in(parent: Any, child: Selected) -> None:
    if type(parent) is list:
        for item in parent:
            _check_in(item, child)
    elif parent:
        check_single_pages(child, parent.get(child.alias))
