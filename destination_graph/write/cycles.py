"""Sorts things by their dependencies, and groups those that depend on one another in a cycle."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)
_PLACED = -1


def ordered_groups(
    nodes: Iterable[Node], needs: Callable[[Node], Iterable[Node]]
) -> Iterator[list[Node]]:
    """Gives the strongly connected components, each after all that it needs.

    This is Gabow's path-based search, with no recursion, since a chain of rows can be any length.
    """
    place: dict[Node, int] = {}
    unplaced: list[Node] = []
    starts: list[int] = []  # Where in `unplaced` each group that is still open begins.
    path: list[tuple[int, Iterator[Node]]] = [(_PLACED, iter(nodes))]
    while path:
        start, remaining = path[-1]
        node = next(remaining, None)
        if node is None:
            path.pop()
            if starts and starts[-1] == start:
                group = unplaced[starts.pop() :]
                del unplaced[start:]
                place |= dict.fromkeys(group, _PLACED)
                yield group
        elif node not in place:
            place[node] = len(unplaced)
            starts.append(len(unplaced))
            path.append((len(unplaced), iter(needs(node))))
            unplaced.append(node)
        elif place[node] != _PLACED:
            while starts[-1] > place[node]:
                starts.pop()
