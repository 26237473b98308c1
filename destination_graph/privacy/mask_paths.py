"""Finds the paths of a mask that match no value. A misspelt one would let its value through."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from destination_graph.privacy.linked_columns import Column
from destination_graph.privacy.mask_functions import Every, Path, rule_name
from destination_graph.privacy.mask_syntax import Listing
from graph_core.dialects.interface import Graph, Span
from graph_core.model import literals


class PathCheck:
    """Tracks which of a mask's JSON paths have been seen in the data."""

    def __init__(self, listing: Listing, found: Collection[str]) -> None:
        self.found = set(found)
        """The paths that some value is known to have."""
        self._listing = listing
        self._sought = defaultdict[Column, set[Path]](set)
        self._missed: dict[tuple[Column, Path], None] = {}
        for column, paths in listing.items():
            for path, listed in paths.items():
                is_required = set(path) - {Every.ITEM} and not listed.is_optional
                if is_required and rule_name(column, path) not in found:
                    self._sought[column].add(path)

    @property
    def is_in_doubt(self) -> bool:
        """Whether some path has been missing from every value of its field so far."""
        return bool(self._missed)

    def observe(self, column: Column, value: Any) -> None:
        if not self._sought.get(column):
            return
        value = literals.shown(value)
        for path in tuple(self._sought[column]):
            if has_it := _has(value, tuple(step for step in path if step is not Every.ITEM)):
                self._sought[column].remove(path)
                self._missed.pop((column, path), None)
                self.found.add(rule_name(column, path))
            elif has_it is False:
                self._missed[column, path] = None

    def search(self, graph: Graph, models: Collection[str]) -> None:
        """Reads the graph's rows of these models until each path has been found."""
        for column in [column for column in self._sought if column[0] in models]:
            model, name = graph.schema.models.get(column[0]), column[1]
            if not (model and name in model.fields and self._sought[column]):
                continue
            for page in graph.scan(model, where={name: {"_is_null": False}}).pages(Span()):
                for row in page.rows:
                    self.observe(column, row.get(name))
                if not self._sought[column]:
                    break

    def validate(self, *graphs: Graph) -> None:
        """Raises for a path that no value has had, unless a row stored in these graphs has it."""
        for graph in graphs:
            self.search(graph, {model for (model, _), _ in self._missed})
        for column, path in self._missed:
            raise self._listing[column][path].node.error(
                f"no value of {'.'.join(column)} has the path {rule_name(column, path)}, so its "
                "mask would do nothing. Correct it, or if values may lack it, put a ? after the "
                "path."
            )


def _has(value: Any, members: Path) -> bool | None:
    """Whether the value has the path. None if the path ends early, at something null or empty."""
    if not members:
        return True
    if value in (None, {}):
        return None
    if type(value) is list:
        return _any(_has(item, members) for item in value)
    if type(value) is not dict:
        return False
    if members[0] is Every.MEMBER:
        return _any(_has(member, members[1:]) for member in value.values())
    return members[0] in value and _has(value[members[0]], members[1:])


def _any(answers: Iterable[bool | None]) -> bool | None:
    return max((answer for answer in answers if answer is not None), default=None)
