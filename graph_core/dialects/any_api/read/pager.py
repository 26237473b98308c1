"""Decides where the next page of a list starts, and whether any row was missed. Free of I/O."""

import base64
import re
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from graph_core.dialects.any_api.plan.rewriter import Position
from graph_core.dialects.any_api.plan.selection import Selected
from graph_core.dialects.any_api.read.clashes import Clashes, clash_error
from graph_core.dialects.any_api.read.replies import Fetched
from graph_core.dialects.any_api.read.seen import Seen
from graph_core.errors import ServerError

# Cursors that are known to hold a row's key. Any other may only count rows, as Graphene's does.
_HOLDS_A_KEY = re.compile(
    r"""\[.*,\[.*\]\]                                # PostGraphile 4
    | \["[0-9a-f]{10}",.*\]                          # PostGraphile 5
    | cursor:v2:.*                                   # GitHub
    | \{.*"last_id":.*\}                             # Shopify
    | [0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}      # A row's UUID
    """,
    re.VERBOSE | re.DOTALL,
)
_LONGEST_TRAIL = 10_000
_MOST_IDLE_ROWS = 200


class Bookmark(NamedTuple):
    """What a later run needs to go on where a pager stands."""

    start: Position = None
    count_so_far: int = 0
    total: int | None = None
    anchors: tuple[bytes, ...] = ()
    """The identities of the rows with which the next page should begin."""


class Pager:
    """Follows one list from its first page to its last.

    Where positions count rows, each page starts a little before the end of the last. If its first
    row is not one that was read already, rows have shifted, and the pager steps further back.
    """

    def __init__(self, listed: Selected, key: Collection[str], saved: Bookmark) -> None:
        assert listed.paging
        self._name, self._limit, self._is_relay = str(listed), listed.limit, listed.paging.is_relay
        self._seen, self._clashes, self._has_key = Seen(), Clashes(), bool(key)
        self._clash = partial(clash_error, listed.items[-1].kind.name, key)
        self.start, self.count, self.total, self._anchors = saved
        self.overlaps = not self._is_relay or bool(saved.anchors)
        """Pages need two rows or more, and a cursor for each."""
        self.is_done, self.nulls = False, 0
        self._seen.add(saved.anchors)
        self._forgotten = self.count - len(saved.anchors)
        self._overlap = len(saved.anchors)
        self._trail = deque[Position](maxlen=_LONGEST_TRAIL)
        self._cursors: set[Position] = {self.start}
        self._idle = self._distinct = self._longest = 0
        self._is_second_pass = False

    @property
    def bookmark(self) -> Bookmark:
        if self._is_second_pass or self._clashes.suspects or self.start is None:
            return Bookmark()
        return Bookmark(self.start, self.count + self.nulls, self.total, self._anchors)

    def take(self, page: Fetched) -> list[int]:
        """Moves on past a page, and returns the indexes of the rows to keep."""
        if self.start is None:
            self.count, self.nulls, self._forgotten = self.count - self._forgotten, 0, 0
            self.total = min((n for n in (self.total, page.total) if n is not None), default=None)
        elif page.end_cursor == self.start and not page.has_next:
            page = page._replace(identities=[])  # It has sent its last page again.
        first = next(filter(None, page.identities), None)
        if self._overlap and not (first in self._seen if first else page.identities):
            self._step_back()
            return []
        kept = self._unseen(page)
        self.count += len(kept)
        if self._limit is not None and self.count >= self._limit:
            if self._clashes.suspects:
                raise self._clash()
            self.is_done = True
            return kept[: len(kept) - (self.count - self._limit)]
        if (end := self._end_of(page)) is None:
            self._finish()
        else:
            self._move(page, end)
        return kept

    @property
    def _has_all(self) -> bool:
        return self.total is not None and self.count + self.nulls >= self.total

    def _unseen(self, page: Fetched) -> list[int]:
        rows = {i: identity for i, identity in enumerate(page.identities) if identity}
        new = self._seen.add(rows.values())
        self.nulls += page.identities[self._overlap :].count(None)
        self._distinct += len(new)
        self._note_idle(0 if new else max(len(rows), 1))
        if not self._is_second_pass:
            self._clashes.note(page, new, self._anchors)
        elif self._clashes.is_confirmed(page, self._anchors):
            raise self._clash()
        if self._has_key:
            return [i for i in rows if rows[i] in new]
        # Without a key, equal rows are repeats only where pages overlap.
        repeated = set(takewhile(lambda i: i < self._overlap and rows[i] not in new, rows))
        return [i for i in rows if i not in repeated]

    def _end_of(self, page: Fetched) -> Position:
        """The position after a page, or None at the end of the list."""
        length = len(page.identities)
        self._longest = max(self._longest, length)
        if not self._is_relay:
            is_short = length <= self._overlap and length < min(self._longest, page.asked)
            return None if is_short or not length else int(self.start or 0) + length
        end = page.end_cursor or (page.cursors[-1] if page.cursors else None)
        if not page.has_next:
            # A server that silently caps the size of a page may take its cap for the end.
            return end if length > self._overlap and not self._has_all else None
        if end is None or end == self.start or (end in self._cursors and not self.overlaps):
            found = "no cursor" if end is None else "a cursor that it gave before"
            raise ServerError(f"{self._name} says that it has more rows, with {found}.")
        self._cursors.add(end)
        return end

    def _move(self, page: Fetched, end: Position) -> None:
        length = len(page.identities)
        after_each: Sequence[Position] = page.cursors or ()
        if type(end) is int:
            after_each = range(end - length + 1, end + 1)
        elif page.has_next and not self.overlaps and counts_rows(end):
            self.overlaps = True
            if self._has_key and not after_each:
                self._anchors = tuple(filter(None, page.identities))
                return  # The same page again, with a cursor for each row.
        back = max(length // 20, 1) if self.overlaps and len(after_each) > 1 else 0
        self._trail.extend([self.start, *after_each[: length - back - 1]] if back else ())
        self.start = after_each[length - back - 1] if back else end
        self._overlap = max(self._overlap - length, 0) + back
        self._anchors = tuple(filter(None, page.identities[length - back :]))

    def _step_back(self) -> None:
        if not self._has_key:
            raise ServerError(
                f"Rows of {self._name} moved while it was read, and have no key that would tell "
                "which were missed. Name one in model_keys, or run it again."
            )
        self._note_idle(1)
        for _ in range(self._overlap):
            self.start = self._trail.pop() if self._trail else None
        self._overlap = 0 if self.start is None else self._overlap * 2

    def _finish(self) -> None:
        """Rows that came or went meanwhile can explain a shortfall once, but not a second time."""
        is_whole = self.total is None or self._has_all
        if is_whole and (self._is_second_pass or not self._clashes.suspects):
            self.is_done = True
        elif self._has_key and not self._is_second_pass:
            self._is_second_pass, self.start, self._overlap, self._idle = True, None, 0, 0
            self._anchors = ()
            self._trail.clear()
            self._cursors.clear()
        else:
            raise ServerError(
                f"{self._name} counts {self.total:,} rows, but gave only {self.count:,}. Give it a "
                "stable order, or a narrower filter if the server caps the list. If its count is "
                "known to be wrong, set check_total_count to false."
            )

    def _note_idle(self, rows: int) -> None:
        self._idle = self._idle + rows if rows else 0
        if self._idle > 3 * self._distinct + _MOST_IDLE_ROWS:
            raise ServerError(
                f"{self._name} keeps giving pages with no new row. The server ignores the "
                "position, or its rows move faster than they can be read."
            )


def counts_rows(position: Position) -> bool:
    """Whether a position may be an offset, so that a deletion before it makes it skip a row."""
    with suppress(ValueError):
        if _HOLDS_A_KEY.fullmatch(base64.b64decode(f"{position}==", b"-_").decode("latin-1")):
            return False
    return not _HOLDS_A_KEY.fullmatch(str(position))
