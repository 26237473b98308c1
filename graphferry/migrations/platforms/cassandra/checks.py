"""Rejects rows that an upsert would not store exactly, before they are sent."""

import sqlite3
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from cassandra import ConsistencyLevel
from cassandra.concurrent import execute_concurrent_with_args
from cassandra.query import UNSET_VALUE

from graph_core import scratch
from graph_core.errors import GraphferryError
from graphferry.migrations.platforms.cassandra import cql_types
from graphferry.migrations.platforms.cassandra.table import Column, Table
from graphferry.migrations.platforms.shared.sql.names import quoted

Row = tuple[Any, ...]
_STATICS = "create table seen (place primary key, value not null) without rowid"
_NOTE_STATIC = """
insert into seen values (?, ?) on conflict do update set value = null where value != excluded.value
"""
"""Fails, since null is not allowed, if the place already has another value."""


class Checks:
    """Finds conflicting static values, and nulls that would leave a stored value in place.

    Rows hold the driver's values, in the order of `columns`. Close it after the last row.
    """

    def __init__(self, config: Table, session: Any, columns: Sequence[Column]) -> None:
        self._config, self._session, self._columns = config, session, columns
        self._statics = scratch.database(_STATICS)

    def close(self) -> None:
        self._statics.close()

    def check(self, rows: Sequence[Row]) -> None:
        self._refuse_two_statics(rows)
        if self._config.sparkoptions.ignores_nulls is None:
            self._refuse_nulls_over_values([r for r in rows if any(v is UNSET_VALUE for v in r)])

    def _refuse_two_statics(self, rows: Sequence[Row]) -> None:
        partition = [n for n, column in enumerate(self._columns) if column.kind == "partition_key"]
        is_skipped = self._config.sparkoptions.ignores_nulls
        for place, column in enumerate(self._columns):
            if column.kind != "static":
                continue
            given = (row for row in rows if not (is_skipped and row[place] is UNSET_VALUE))
            seen = ((_digest(place, *(r[n] for n in partition)), _digest(r[place])) for r in given)
            try:
                self._statics.executemany(_NOTE_STATIC, seen)
            except sqlite3.IntegrityError:
                raise GraphferryError(
                    f"The column {column.name} is static, and two rows of one partition have "
                    "different values in it, so one would replace the other. Choose one in sql."
                ) from None

    def _refuse_nulls_over_values(self, rows: Sequence[Row]) -> None:
        key = [n for n, column in enumerate(self._columns) if column.is_key]
        nulls = sorted({n for row in rows for n, value in enumerate(row) if value is UNSET_VALUE})
        if not nulls:
            return
        options, names = self._config.sparkoptions, [quoted(c.name) for c in self._columns]
        look_up = self._session.prepare(
            f"select {', '.join(names[n] for n in nulls)} from {self._config.cql_name} "
            f"where {' and '.join(f'{names[n]} = ?' for n in key)}"
        )
        look_up.is_idempotent = True
        look_up.consistency_level = ConsistencyLevel.name_to_value[options.read_level]
        keys = ([row[n] for n in key] for row in rows)
        found = execute_concurrent_with_args(self._session, look_up, keys, options.writes_at_once)
        for row, (_, result) in zip(rows, found, strict=True):
            for stored in result:
                for place, old in zip(nulls, stored, strict=True):
                    if row[place] is UNSET_VALUE and old is not None:
                        raise GraphferryError(
                            f"The column {self._columns[place].name} has a null where the table "
                            "holds a value. Set spark.cassandra.output.ignoreNulls in "
                            "sparkoptions: false deletes such values, and true leaves them."
                        )


def _digest(*values: Any) -> bytes:
    return blake2b(repr(list(map(cql_types.identity, values))).encode(), digest_size=16).digest()
