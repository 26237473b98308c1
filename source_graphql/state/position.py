"""How far one model has been read. Free of I/O."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Annotated

from msgspec import Meta

from graph_core.dialects.interface import Page, Span, Stamp

Instant = Annotated[datetime, Meta(tz=True)]


@dataclass
class Progress:
    """One model's time cursor, and the position of its unfinished scan.

    They are kept apart because a scan goes by id, and ids say nothing about time.
    """

    signature: str | None = None
    """Identifies the scan that this progress belongs to. Faros's state has none."""
    cursor: Instant | None = None
    """Every change stamped before this time has been emitted."""
    started: Instant | None = None
    """When the unfinished scan began, by the server's clock."""
    ranges: list[Span] = field(default_factory=list)
    """What that scan has yet to read."""
    recent: Annotated[str, Meta(pattern="^[0-9a-f]*$")] = ""
    """A digest of the row versions emitted from inside the look-back.

    While the server shows the same versions there, none of them has to be sent again.
    """

    def is_ahead_of(self, now: datetime, lookback: timedelta) -> bool:
        """Whether the cursor is in the future, by a wrong clock, so changes would be missed."""
        cursors = (self.cursor, self.started and self.started - lookback)
        return any(cursor > now for cursor in cursors if cursor)

    def begin(self, now: datetime) -> None:
        self.started, self.ranges, self.recent = now, [Span()], ""

    def advance(self, span: Span, page: Page, lookback: timedelta) -> Span:
        assert self.started
        self.recent = digest(page.stamps, self.started - lookback, self.recent)
        rest = self.ranges[self.ranges.index(span)] = replace(span, after=page.position)
        return rest

    def split(self, cuts: Sequence[str], most: int) -> bool:
        """Splits the one remaining range into up to `most`, and returns whether it did.

        However the server orders the cuts, every position is in one of the ranges.
        """
        parts = min(most, len(cuts) + 1)
        [span] = self.ranges
        chosen = (cuts[(len(cuts) + 1) * n // parts - 1] for n in range(1, parts))
        self.ranges = [Span(*ends) for ends in pairwise((span.after, *chosen, span.through))]
        return parts > 1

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
    for stamp in stamps:
        try:
            if not stamp.changed_at or datetime.fromisoformat(stamp.changed_at) < since:
                continue
        except (ValueError, TypeError):
            pass  # At worst, an unreadable time makes a row be read again.
        version = hashlib.blake2b(f"{stamp.id} {stamp.changed_at}".encode(), digest_size=12)
        total ^= int.from_bytes(version.digest())
    return f"{total:x}" if total else ""
