"""Brings a key file up to date with one graph, reading as few keys as it can.

Rows that changed since a cursor are listed. The others are only counted, a range of ids at a time,
and no new row can be among those, so an insertion cannot hide a deletion.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from graph_core.dialects.cursors import changed_since
from graph_core.dialects.interface import Condition, Graph, Indexed, Page, Span, Stamp
from graph_core.dialects.scans import all_pages, pages_by_id
from graph_core.exact_json import JsonObject
from graph_core.http.request_size import RequestSize
from graph_core.model.schema import Model
from graphferry.runner.mirror.model_ids import Listed, ModelIds, Range

_PARTS = 12
_ROWS_WORTH_A_COUNT, _ROWS_WORTH_A_SEARCH = 400, 1000
# Past these, listing every key takes less than the search would.
_MOST_RANGES, _MOST_LISTED = 200, 100_000
_RANGES_PER_REQUEST = 20

Identify = Callable[[str, JsonObject], tuple[bytes, bool]]
"""Gives the digest of a row's key, and whether the row's id must be withheld."""


class Follower:
    """Follows the rows of one model in one graph, or those of them that meet `where`."""

    def __init__(
        self, graph: Graph, model: Model, ids: ModelIds, identify: Identify, where: Condition
    ) -> None:
        self.graph, self.model, self.ids = graph, model, ids
        self.since = datetime.fromisoformat(ids.cursor) if ids.cursor else None
        self.keeps_times = False
        """Whether the file gets each row's stamp."""
        self.latest: datetime | None = None
        """The newest stamp that has been seen."""
        self.appeared = self.vanished = 0
        """Rows that are new or restamped though their stamps are old, and rows that are gone."""
        self.known = 0
        self.total: int | None = None
        self.recent: int | None = 0
        """At the last count: the file's rows, the graph's, and those changed since the cursor."""
        self._identify, self.where = identify, where

    @property
    def is_quiet(self) -> bool:
        """Whether the counts show that no row has come, gone or changed."""
        return self.total == self.known and self.recent == 0

    @property
    def recent_rows(self) -> Condition:
        return _all(self.where, changed_since(self.model, self.since))

    def newest_older_rows(self) -> Condition | None:
        """Matches the last row to change before the cursor, unless that change has been undone."""
        if not (self.since and (time := self.ids.newest_time())):
            return None
        since_then = {str(self.model.cursor): {"_gte": time}}
        return _all(since_then, {"_not": changed_since(self.model, self.since)})

    def follow(self, jobs: int) -> None:
        """Finds all that has changed. Call it after `count_all`."""
        if self.is_quiet:
            return
        if self.known > _ROWS_WORTH_A_SEARCH:
            assert self.total is not None
            late = self.list_recent() - self.recent if self.recent else 0  # Since the count.
            if not late and self.ids.count() == self.total:
                return
            # A server that sorts ids in its own way can mislead the search, but not the total.
            if self._search() and self.ids.count() <= self.total + max(late, 0):
                return
        self.list_all(jobs)

    def list_recent(self) -> int:
        """Notes the rows that have changed since the cursor, and counts them."""
        scan = self.graph.scan(self.model, where=self.where, keys_only=True)
        return sum(len(self._add([page])) for page in scan.pages(Span(), self.since))

    def list_all(self, jobs: int) -> None:
        scan = self.graph.scan(self.model, where=self.where, keys_only=True)
        self.appeared += self.ids.add(self._listed(all_pages(scan, jobs) if self.total else ()))
        self.vanished += self.ids.remove_unlisted()

    def look_up(self, ids: Iterable[str]) -> list[Listed]:
        """Finds out which of these rows the graph has."""
        asked = set(ids)
        found = self._add(pages_by_id(self.graph, self.model, sorted(asked), keys_only=True))
        self.vanished += self.ids.remove(asked - {row.id for row in found})
        return found

    def _search(self) -> bool:
        """Narrows down the ranges whose counts are off, and settles them. False if it gives up."""
        if self.ids.has_withheld_ids():
            return False
        wide, narrow, to_list = [Range()], list[Range](), 0
        while wide:
            parts = [part for whole in wide for part in self.ids.split(whole, _PARTS)]
            counts = self.graph.count([(self.model.name, self._older_in([p])) for p in parts])
            wide = []
            for part, count in zip(parts, counts, strict=True):
                if count is None:
                    return False
                if count != part.rows:
                    is_wide = part.rows > _ROWS_WORTH_A_COUNT
                    (wide if is_wide else narrow).append(part)
                    to_list += 0 if is_wide else count
            if len(wide) + len(narrow) > _MOST_RANGES or to_list > _MOST_LISTED:
                return False
        expected = set[str]().union(*map(self.ids.within, narrow))
        listed = set[str]().union(*RequestSize(_RANGES_PER_REQUEST).each(narrow, self._ids_in))
        # A row is gone only if its id finds nothing. One that is found has just changed, or else
        # the server has it in another range, and then the search is of no use.
        found = self.look_up(expected ^ listed)
        return all(row.is_recent or row.id in listed for row in found)

    def _older_in(self, ranges: Sequence[Range]) -> Condition:
        assert isinstance(self.graph, Indexed)
        within = [self.graph.between(self.model, ids.after, ids.through) for ids in ranges]
        recent = changed_since(self.model, self.since)
        return _all(self.where, recent and {"_not": recent}, {"_or": within})

    def _ids_in(self, ranges: Sequence[Range]) -> list[str]:
        scan = self.graph.scan(self.model, where=self._older_in(ranges), keys_only=True)
        return [stamp.id for page in scan.pages(Span(), stamps_only=True) for stamp in page.stamps]

    def _add(self, pages: Iterable[Page]) -> list[Listed]:
        rows = list(self._listed(pages))
        self.appeared += self.ids.add(rows)
        return rows

    def _listed(self, pages: Iterable[Page]) -> Iterator[Listed]:
        for page in pages:
            for row, stamp in zip(page.rows, page.stamps, strict=True):
                digest, is_withheld = self._identify(self.model.name, row)
                time = stamp.changed_at if self.keeps_times else None
                yield Listed(
                    digest, None if is_withheld else stamp.id, self._is_recent(stamp), time
                )

    def _is_recent(self, stamp: Stamp) -> bool:
        if stamp.changed_at is None:
            return False
        with suppress(ValueError):
            if (time := datetime.fromisoformat(stamp.changed_at)).tzinfo:
                self.latest = max(self.latest or time, time)
                return bool(self.since and time >= self.since)
        return bool(self.since)  # With no time or no zone, any row may be.


def count_all(graph: Graph, followers: Sequence[Follower]) -> None:
    """Counts the followers' rows in one request. A count is None where the graph cannot tell."""
    for follower in followers:
        follower.known = follower.ids.count()
    dated = [f for f in followers if f.known and f.since]
    probes = [(f.model.name, f.where) for f in followers]
    counts = iter(graph.count([*probes, *((f.model.name, f.recent_rows) for f in dated)]))
    for follower in followers:
        follower.total = next(counts)
    for follower in dated:
        follower.recent = next(counts)


def _all(*tests: Condition) -> Condition:
    return {"_and": [test for test in tests if test]}
