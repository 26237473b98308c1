"""Splits a table into ranges of a column, which are read in parallel."""

from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

from graph_core.errors import GraphferryError, suggestion
from graphferry.migrations.arrow.casting import same_name
from graphferry.migrations.platforms.shared.sql import inline
from graphferry.migrations.platforms.shared.sql.columns import Columns
from graphferry.migrations.platforms.shared.sql.database import Connection, Database
from graphferry.migrations.platforms.shared.sql.names import unquoted


class Split(NamedTuple):
    """The column and the bounds, as the job gives them, and the number of ranges."""

    key: str
    low: str
    high: str
    ranges: int

    def conditions(self, database: Database, connection: Connection, columns: Columns) -> list[str]:
        """The WHERE condition of each range. There are none if the table is read whole."""
        if not (key := self.key):
            return []
        names = [column.name for column in columns]
        if not (name := same_name(unquoted(key), names)):
            raise GraphferryError(f"primarykey: there is no column {key}.{suggestion(key, names)}")
        low, high = (inline.bound(database, connection, text) for text in (self.low, self.high))
        # The bounds of an empty table are null.
        if not (cuts := self._cuts(database, low, high) if low and high else []):
            return []
        key = database.quote(name)
        between = [f"{key} >= {start} and {key} < {end}" for start, end in pairwise(cuts)]
        return [f"{key} < {cuts[0]} or {key} is null", *between, f"{key} >= {cuts[-1]}"]

    def _cuts(self, database: Database, low: str, high: str) -> list[str]:
        start, end = _parsed(low), _parsed(high)
        if type(start) is not type(end) or start is None or start > end:
            raise GraphferryError(
                "lowerBound and upperBound must be two numbers or two times, the lesser first."
            )
        cuts = [start + (end - start) * step // self.ranges for step in range(1, self.ranges)]
        if isinstance(start, datetime):
            cuts = [database.MOMENT.format(cut.isoformat(" ", "seconds")) for cut in cuts]
        return list(dict.fromkeys(map(str, cuts)))


def _parsed(text: str) -> Any:
    with suppress(ArithmeticError, ValueError):
        return int(Decimal(text))
    with suppress(ValueError):
        return datetime.fromisoformat(text).replace(tzinfo=None)
    return None
