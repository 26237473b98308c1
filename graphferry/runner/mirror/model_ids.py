"""One graph's ids for one model's keys, in a mirror's key file. Free of network I/O."""

import re
import sqlite3
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal, NamedTuple

_IN_RANGE = "from keys where model = {model} and {side} > ? and {side} <= ?"
_RECENT_IN_RANGE = "from recent where side = '{side}' and model = {model} and id > ? and id <= ?"
_NUMBERS = re.compile(r"\[\d+(,\d+)*\]")
_FIRST, _WITHHELD, _LAST = b"", b"\xfe", b"\xff"  # No UTF-8 has these two bytes.

Side = Literal["source", "destination"]


class Listed(NamedTuple):
    """A row that a graph has shown."""

    digest: bytes
    id: str | None
    """None if it must not be stored, since it would give away a masked key."""
    is_recent: bool
    """It has changed since the model's cursor."""
    time: str | None
    """Its stamp, if that is to be stored."""


class Range(NamedTuple):
    """The ids past one and up to another, and how many rows that are not recent should be there."""

    after: str | None = None
    through: str | None = None
    rows: int = 0


class ModelIds:
    """The ids that one graph has for one model's keys."""

    def __init__(self, db: sqlite3.Connection, number: int, side: Side) -> None:
        self._db, self._names = db, {"model": number, "side": side}

    def _run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._db.execute(sql.format_map(self._names), values)

    @property
    def cursor(self) -> str | None:
        """Every row that was stamped before this time is known."""
        [(cursor,)] = self._run("select {side}_cursor from models where number = {model}")
        return cursor and str(cursor)

    @cursor.setter
    def cursor(self, time: str) -> None:
        self._run("update models set {side}_cursor = ? where number = {model}", time)

    def count(self) -> int:
        return int(self._run(f"select count(*) {_IN_RANGE}", _FIRST, _LAST).fetchone()[0])

    def has_withheld_ids(self) -> bool:
        return bool(self._run(f"select 1 {_IN_RANGE}", _WITHHELD, _LAST).fetchone())

    def add(self, rows: Iterable[Listed]) -> int:
        """Notes rows that the graph has. Counts those that are new or restamped, yet not recent."""
        self._run("drop index if exists in_order")
        self._run("delete from listed")
        self._db.executemany(
            "insert into listed values (?, ?, ?, ?)",
            ((d, _WITHHELD + d if i is None else _stored(i), r, t) for d, i, r, t in rows),
        )
        # Sorting once is much quicker than inserting a million rows at random places.
        self._run("create index in_order on listed (digest, id, is_recent, time)")
        [(unexpected,)] = self._run(
            "select count(*) from listed indexed by in_order where not is_recent and not exists"
            " (select 1 from keys where model = {model} and digest = listed.digest"
            " and {side} not null and (listed.time is null or listed.time is keys.time))"
        )
        self._run(
            "insert or ignore into recent select '{side}', {model}, id from listed where is_recent"
        )
        self._run(
            "insert into keys (model, digest, {side}, time) select {model}, digest, id, time"
            " from listed order by digest on conflict do update set {side} = excluded.{side},"
            " time = iif('{side}' = 'source', excluded.time, time),"
            " is_gone = is_gone and '{side}' != 'source' where {side} is not excluded.{side}"
            " or '{side}' = 'source' and time is not excluded.time"
        )
        return int(unexpected)

    def remove(self, ids: Iterable[str]) -> int:
        """Notes that the graph no longer has these rows. Returns how many it was known to have."""
        return sum(self._remove("{side} = ?", _stored(row_id)) for row_id in ids)

    def remove_unlisted(self) -> int:
        """Like `remove`, for every row that the last `add` did not have."""
        [(listed,)] = self._run("select count(distinct digest) from listed")
        if removed := self.count() - int(listed):
            self._remove("{side} not null and digest not in (select digest from listed)")
        if self._names["side"] == "source":
            self._run(
                "update keys indexed by by_source set is_gone = true"
                " where model = {model} and source is null"
            )
        return removed

    def _remove(self, test: str, *values: object) -> int:
        other = "source" if self._names["side"] == "destination" else "destination"
        chosen = f"where model = {{model}} and {test}"
        table = "keys indexed by by_{side}"
        alone = self._run(f"delete from {table} {chosen} and {other} is null", *values).rowcount
        unpair = f"update {table} set {{side}} = null, is_gone = '{{side}}' = 'source' {chosen}"
        return alone + self._run(unpair, *values).rowcount

    def split(self, whole: Range, parts: int) -> list[Range]:
        """Divides a range into parts that have about as many rows each."""
        after, through = _ends(whole)
        [(rows,)] = self._run(f"select count(*) {_IN_RANGE}", after, through)
        step, cuts = max(rows // parts, 1), list[str]()
        query = f"select {{side}} {_IN_RANGE} order by {{side}} limit 1 offset ?"
        while len(cuts) < parts - 1 and (
            cut := self._run(query, after, through, step - 1).fetchone()
        ):
            cuts.append(_id(after := cut[0]))
        ranges = [Range(*ends) for ends in pairwise((whole.after, *cuts, whole.through))]
        query = f"select (select count(*) {_IN_RANGE}) - (select count(*) {_RECENT_IN_RANGE})"
        return [r._replace(rows=self._run(query, *_ends(r) * 2).fetchone()[0]) for r in ranges]

    def within(self, ids: Range) -> set[str]:
        """The ids in a range, less those of recent rows."""
        query = f"select {{side}} {_IN_RANGE} except select id {_RECENT_IN_RANGE}"
        return {_id(stored) for (stored,) in self._run(query, *_ends(ids) * 2)}

    def changed(self, most: int) -> list[str]:
        """The destination's ids of the source's recent rows."""
        found = self._run(
            "select destination from recent cross join keys indexed by by_source"
            " on keys.model = {model} and source = id"
            " where side = 'source' and recent.model = {model} and destination not null limit ?",
            most,
        )
        return [_id(stored) for (stored,) in found]

    def stale(self, most: int) -> dict[str, bool]:
        """The destination's ids that have none in the source, each with its `is_gone`."""
        found = self._run(
            "select destination, is_gone from keys indexed by by_source"
            " where model = {model} and source is null limit ?",
            most,
        )
        return {_id(stored): bool(is_gone) for stored, is_gone in found}

    def newest_time(self) -> str | None:
        """The newest stamp among the source's rows that are not recent."""
        [(time,)] = self._run(
            "select max(time) from keys where model = {model} and +source not null and +source"
            " not in (select id from recent where side = 'source' and model = {model})"
        )
        return time and str(time)

    def count_new(self) -> int:
        """How many of the source's recent rows the destination lacks."""
        [(recent,)] = self._run(
            "select count(*) from recent cross join keys indexed by by_source"
            " on keys.model = {model} and source = id"
            " where side = 'source' and recent.model = {model} and destination is null"
        )
        return int(recent)

    def is_untouched(self, destination_id: str) -> bool:
        """Whether the source has this row of the destination, and has not changed it."""
        query = (
            "select 1 from keys indexed by by_destination"
            " where model = {model} and destination = ? and source not null and not exists"
            " (select 1 from recent where side = 'source' and model = {model} and id = source)"
        )
        return bool(self._run(query, _stored(destination_id)).fetchone())


def _ends(ids: Range) -> tuple[bytes, bytes]:
    after = _FIRST if ids.after is None else _stored(ids.after)
    return after, _LAST if ids.through is None else _stored(ids.through)


def _stored(row_id: str) -> bytes:
    """Pads the numbers of an id such as `[7]`, so that most ids sort here as on their server."""
    if _NUMBERS.fullmatch(row_id):
        row_id = re.sub(r"\d+", lambda number: number[0].rjust(20, "\0"), row_id)
    return b"\0" + row_id.encode()  # Even an empty id must come after `_FIRST`.


def _id(stored: bytes) -> str:
    return stored.replace(b"\0", b"").decode()
