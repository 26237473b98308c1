"""Finds how far a cursor column has come, and the condition for the rows that changed since."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from math import floor, inf, isfinite
from typing import Any, NamedTuple

import pyarrow as pa

from graph_core.errors import GraphferryError
from graphferry.migrations.platforms.shared.sql import sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column
from graphferry.migrations.platforms.shared.sql.database import Connection, Database

LOOKBACK_SECONDS, LOOKBACK_COUNT = 300, 1000
_PARTS = 5_000_000
"""A number may be a time since 1970, in any unit. One of this many parts of it is six minutes."""
_WATCHED_ROWS = 100
"""So many rows below a number's look-back are watched, in case the greatest is an outlier."""
_MIDNIGHT = time()
_DAY = timedelta(days=1)
"""More than any zone is away from UTC."""


class Mark(NamedTuple):
    """The greatest value of a cursor, taken before the rows are read."""

    value: int | datetime
    """A time is in UTC."""
    ties: int = 0
    """How many rows have that very time, if it was too old for more of them to be on their way."""
    start: int | None = None
    below: tuple[int, ...] = ()
    """For a number, where the look-back ends, and the greatest values below that."""


class Cursor:
    """A column whose value grows whenever its row changes."""

    def __init__(
        self, database: Database, connection: Connection, relation: str, column: Column
    ) -> None:
        self._database, self._connection = database, connection
        self._relation, self._column = relation, column
        self._name = database.quote(column.name)
        is_time = pa.types.is_date(column.kind) or pa.types.is_timestamp(column.kind)
        self._may_be_time = is_time or database.platform == "sqlite"  # Whose types say little.

    def mark(self, lookback: int | None) -> Mark | None:
        """Leaves out times in the future, one of which would hide every change before it."""
        now = datetime.now(UTC).replace(tzinfo=None)
        past = f"where {self._compared('<=', now)}" if self._may_be_time else ""
        if self._database.platform == "sqlite":
            past += f" or typeof({self._name}) != 'text'"
        greatest = f"(select max({self._name}) as {self._name} from {self._relation} {past}) m"
        found = self._one(self._database.select([self._column], greatest))
        if found is None:
            return None
        if isinstance(found, int | float | Decimal) and not isinstance(found, bool):
            start = _less(floor(found), lookback)
            return Mark(floor(found), start=start, below=self._below(start))
        value = self._time(found)
        is_settled = value.time() != _MIDNIGHT and value < _less(now - _DAY, lookback)
        return Mark(value, self._ties(value) if is_settled else 0)

    def since(self, old: Mark, new: Mark | None, lookback: int | None) -> str | None:
        """The condition for the rows to read, or None if the cursor has gone back.

        Rows with a null cursor are always read. A table that was filled at one stroke is not read
        again and again, just because all its rows are within the look-back.
        """
        start = _less(old.value, lookback)
        if not new or type(new.value) is not type(old.value) or new.value < start:
            return None
        if isinstance(old.value, int):
            return f"({self._name} >= {start} or {self._name} is null)"
        if old.value.time() == _MIDNIGHT:  # It is a date, so the day before is wanted whole.
            start = datetime.combine(start, _MIDNIGHT)
        changed = self._compared(">=", start)
        if old.ties and self._ties(old.value) <= old.ties:
            changed += f" and {self._compared('<>', old.value)}"
        return f"({changed} or {self._name} is null)"

    def has_moved_below(self, old: Mark) -> bool:
        """Whether a new number has turned up where the look-back does not reach.

        Rows only ever leave that range, unless the mark is an outlier which hides their changes.
        """
        if old.start is None:
            return False
        least = min(old.below, default=-inf)
        return any(value > least and value not in old.below for value in self._below(old.start))

    def _below(self, start: int) -> tuple[int, ...]:
        name = self._name
        rows, order = f"from {self._relation} where {name} < {start}", f"order by {name} desc"
        top = f"(select {name} {rows} {order} limit {_WATCHED_ROWS}) m"
        if self._database.platform not in ("postgres", "mysql", "sqlite"):  # Others lack LIMIT.
            ranked = f"select {name}, row_number() over ({order}) as graphferry_place {rows}"
            top = f"({ranked}) m where graphferry_place <= {_WATCHED_ROWS}"
        found = self._database.scalars(self._connection, self._database.select([self._column], top))
        return tuple(sorted({floor(number) for number in map(Decimal, found) if isfinite(number)}))

    def _ties(self, value: datetime) -> int:
        query = f"select count(*) from {self._relation} where {self._compared('=', value)}"
        return int(self._one(query))

    def _one(self, query: str) -> Any:
        return self._database.scalars(self._connection, query)[0]

    def _time(self, found: Any) -> datetime:
        try:
            if self._may_be_time and isinstance(found, date | str):
                value = datetime.fromisoformat(str(found))
                return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        except ValueError:
            pass
        raise GraphferryError(
            f"cursor: the column {self._column.name} must hold times, dates or numbers."
        )

    def _compared(self, operator: str, value: datetime) -> str:
        name, moment, platform = self._name, self._database.MOMENT.format, self._database.platform
        if platform == "sqlite":  # Its times are text in many forms. Other text counts as changed.
            return f"coalesce(julianday({name}) {operator} julianday('{value}'), 1)"
        if self._column.kind != sql_types.INSTANT:
            return f"{name} {operator} {moment(value)}"
        if platform != "mysql":
            return f"{name} {operator} {moment(f'{value}+00:00')}"
        # Its literals are in the session's zone. The rough bound lets it use an index.
        rough = f"{name} >= {moment(value - _DAY)} and " * (operator in ("=", ">="))
        return f"{rough}{self._column.select.format(name)} {operator} {moment(value)}"


def _less(value: Any, lookback: int | None) -> Any:
    if isinstance(value, int):
        return value - (max(LOOKBACK_COUNT, value // _PARTS) if lookback is None else lookback)
    back = timedelta(seconds=LOOKBACK_SECONDS if lookback is None else lookback)
    return value - min(back, value - datetime.min)  # noqa: DTZ901
