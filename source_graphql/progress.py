"""How far one model has been read. Free of I/O."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from graph_core.graph import Page, Span, Stamp


@dataclass
class Progress:
    """A scan's position and the time cursor are two things: ids say nothing about time."""

    signature: str | None = None
    """Of the scan that this progress belongs to. Faros's state has none."""
    cursor: datetime | None = None
    """Every change stamped before this time has been emitted."""
    started: datetime | None = None
    """When the unfinished scan began, by the server's clock."""
    ranges: list[Span] = field(default_factory=list)
    """What that scan has yet to read."""
    recent: str = ""
    """A digest of the row versions emitted from inside the look-back.

    While the server shows the same versions there, none of them has to be sent again.
    """

    def begin(self, now: datetime) -> None:
        self.started, self.ranges, self.recent = now, [Span()], ""

    def advance(self, span: Span, page: Page, lookback: timedelta) -> Span:
        assert self.started
        self.recent = digest(page.stamps, self.started - lookback, self.recent)
        rest = self.ranges[self.ranges.index(span)] = replace(span, after=page.position)
        return rest

    def finish(self, span: Span, lookback: timedelta) -> None:
        assert self.started
        self.ranges.remove(span)
        if not self.ranges:
            self.complete(self.started - lookback, self.recent)

    def complete(self, cursor: datetime, recent: str = "") -> None:
        self.cursor, self.started, self.recent = cursor, None, recent


def digest(stamps: Iterable[Stamp], since: datetime, earlier: str = "") -> str:
    """Adds the versions stamped at or after `since` to a digest. Their order does not matter."""
    total = int(earlier or "0", 16)
    for row_id, changed_at in stamps:
        if changed_at and _is_since(changed_at, since):
            version = hashlib.blake2b(f"{row_id} {changed_at}".encode(), digest_size=12)
            total ^= int.from_bytes(version.digest())
    return f"{total:x}" if total else ""


def _is_since(changed_at: str, since: datetime) -> bool:
    try:
        return datetime.fromisoformat(changed_at) >= since
    except (ValueError, TypeError):
        return True  # Counting an odd time in can only cause a second look.
