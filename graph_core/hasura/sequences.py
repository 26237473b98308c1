"""Keeps each sequence past the values written, so that the application's next insert works."""

from collections.abc import Sequence
from threading import Lock

from graph_core.exact_json import Object
from graph_core.hasura.admin import Admin, literal
from graph_core.hasura.tables import Table

# A sequence may count down, never moves back, and cannot clash with values outside its range.
_ADVANCE = """
select count(setval(seqrelid, furthest)) from pg_sequence, {sequence} state, lateral (
  select case when seqincrement > 0 then max(value) else min(value) end as furthest
  from unnest(array[{values}]::bigint[]) value where value between seqmin and seqmax) written
where seqrelid = {name}::regclass and case when furthest = last_value then not is_called
  else (furthest > last_value) = (seqincrement > 0) end
"""


class Sequences:
    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        # Looking and setting are two steps, between which another batch could set more.
        self._advancing = Lock()

    def advance(self, table: Table, records: Sequence[Object]) -> None:
        assert table.tracked
        for name in records[0]:
            if not (sequence := table.columns[name].sequence):
                continue
            values = [v for r in records if type(v := r[name]) is int and abs(v) < 1 << 63]
            if values:
                listed = ",".join(map(str, values))
                sql = _ADVANCE.format(sequence=sequence, name=literal(sequence), values=listed)
                with self._advancing:
                    self._admin.sql(table.tracked.source["name"], sql, writes=True)
