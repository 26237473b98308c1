"""The SQL that stores plain rows. Free of I/O.

All rows go in one statement. PostgreSQL checks foreign keys when a statement ends, so the rows may
refer to one another in cycles. ON CONFLICT is not used, since a deferrable key refuses it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from graph_core.dialects.hasura.admin_api import identifier
from graph_core.dialects.hasura.sql.input_rows import InputRows, column_list, stored
from graph_core.dialects.hasura.tables import Table
from graph_core.dialects.tables.bindings import Binding
from graph_core.exact_json import JsonObject

CHANGED = "GF001"
"""The SQL state of the error that `check` raises. Its message is two indexes: group, field."""


class RowGroup(NamedTuple):
    """The records of one table within a transaction, and the columns that identify them."""

    given: InputRows
    key: Sequence[str]
    place: int
    """Its index in the transaction's list of JSON values."""

    @classmethod
    def of_ids(
        cls, table: Table, binding: Binding, ids: Sequence[str], place: int, more: JsonObject
    ) -> Self:
        """The rows that have these ids, and these further values."""
        records = [more | binding.ids.record(row_id) for row_id in ids]
        return cls(InputRows(table, records, as_shown=True), list(records[0]), place)

    @property
    def rows(self) -> str:
        return self.given.rows(f"_given[{self.place + 1}]")

    @property
    def is_stored(self) -> str:
        return self.given.matches(self.key)

    @property
    def written(self) -> list[str]:
        return [n for n in self.given.names if not self.given.table.columns[n].expression]

    @property
    def pinned(self) -> list[str]:
        """Columns that no update may change: identities, and those whose change would cascade."""
        table = self.given.table
        followed = {c for r in table.catalog.referrers if r.follows_updates for c in r.targets}
        columns = ((name, table.columns[name]) for name in self.written)
        return [name for name, column in columns if column.is_identity or column.name in followed]

    @property
    def checked(self) -> list[str]:
        """The columns to verify. Pinned ones come first, since they stop a row's whole update."""
        return list(dict.fromkeys([*self.pinned, *self.written]))


def upsert(parts: Sequence[RowGroup]) -> str:
    """Builds an upsert that skips rows which are already equal, or differ in a pinned column."""
    return in_order([*(step for part in parts for step in _update(part)), *map(_insert, parts)])


def replace(parts: Sequence[RowGroup], stale: Sequence[RowGroup]) -> str:
    """Builds a delete and re-insert, so that the rows can swap their unique values."""
    deletions = [*map(_take_out, parts), *(f"{deletion(part)} returning 1" for part in stale)]
    return in_order([*deletions, *map(_reinsert, parts), *map(_insert, parts)])


def deletion(part: RowGroup, guard: str = "true") -> str:
    rows = part.given.table.own_rows
    return f"delete from {rows} stored using {part.rows} where {part.is_stored} and {guard}"


def check(part: RowGroup) -> str:
    """Builds SQL that fails unless each value was stored as given. PostgreSQL rounds silently."""
    table = part.given.table
    tests = " ".join(f"when {_differs(part, n)} then {i}" for i, n in enumerate(part.checked))
    return f"""
    select min(case when stored.ctid is null then -1 {tests} end) as field into _found
    from {part.rows} left join {table.own_rows} stored on {part.is_stored};
    if _found.field is not null then
      raise sqlstate '{CHANGED}' using message = '{part.place} ' || _found.field;
    end if;
    """


def in_order(steps: list[str]) -> str:
    """Joins steps into one statement. Counting their rows makes them run in order."""
    named = ", ".join(f"step{place} as ({step})" for place, step in enumerate(steps))
    counts = ", ".join(f"(select count(*) from step{place})" for place in range(len(steps)))
    return f"with {named} select {counts} into _found;"


def _update(part: RowGroup) -> Iterator[str]:
    table, given, pinned = part.given.table, part.given, part.pinned
    if names := [name for name in part.written if name not in pinned]:
        changed = " or ".join(_differs(part, name) for name in names)
        same = "".join(f" and not {_differs(part, name)}" for name in pinned)
        yield (
            f"update {table.own_rows} stored"
            f" set ({column_list(table, names)}) = row({given.values(names)})"
            f" from {part.rows} where {part.is_stored} and ({changed}){same} returning 1"
        )


def _insert(part: RowGroup) -> str:
    table, names = part.given.table, part.written
    return (
        f"insert into {table.sql_name} ({column_list(table, names)}) overriding system value"
        f" select {part.given.values(names)} from {part.rows}"
        f" where not exists (select from {table.own_rows} stored where {part.is_stored})"
        " order by given.n returning 1"
    )


def _take_out(part: RowGroup) -> str:
    """Deletes the rows that differ, and gives their columns by number, as `c0` and so on."""
    changed = " or ".join(_differs(part, name) for name in part.written)
    columns = enumerate(part.given.table.catalog.columns)
    kept = ", ".join(f"{identifier('stored', column.name)} as c{n}" for n, column in columns)
    return f"{deletion(part, f'({changed})')} returning given.n, {kept}"


def _reinsert(part: RowGroup) -> str:
    """Inserts the deleted rows again. Columns that a record does not set keep their values."""
    table = part.given.table
    values = {c.name: f"gone.c{n}" for n, c in enumerate(table.catalog.columns) if not c.expression}
    values |= {table.columns[name].name: part.given.value(name) for name in part.written}
    return (
        f"insert into {table.sql_name} ({', '.join(map(identifier, values))})"
        f" overriding system value select {', '.join(values.values())}"
        f" from {part.rows} join step{part.place} gone using (n) returning 1"
    )


def _differs(part: RowGroup, name: str) -> str:
    column, old = part.given.table.columns[name], stored(part.given.table, name)
    new = part.given.value(name)
    if column.type_name == "float4":
        wide = "float8" + "[]" * column.is_array
        old, new = f"{old}::text::{wide}::text", f"{part.given.sent(name)}::{wide}::text"
    # Only a column with a scale may add zeros. Text is compared by its bytes, as citext's is not.
    elif not (column.type_name == "numeric" and column.has_size):
        old, new = f'{old}::text collate "C"', f"{new}::text"
    return f"({old} is distinct from {new})"
