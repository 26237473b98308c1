"""Writes plain rows into PostgreSQL, and tells why it refuses some."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import compress
from threading import Lock
from typing import Any

from graph_core.dialects.hasura.admin_api import FIX_OUTPUT, DatabaseError
from graph_core.dialects.hasura.pg_catalog import DELETE, INSERT, UPDATE
from graph_core.dialects.hasura.sql import exact_values, lossy_casts, sequences, statements
from graph_core.dialects.hasura.sql.input_rows import InputRows
from graph_core.dialects.hasura.sql.statements import RowGroup
from graph_core.dialects.hasura.sql.transaction import Transactions
from graph_core.dialects.hasura.tables import Table
from graph_core.dialects.interface import Ids
from graph_core.dialects.tables.api import Api
from graph_core.dialects.tables.write.classify_errors import DanglingError, classify
from graph_core.dialects.tables.write.plain_writer import Group, PlainWriter
from graph_core.dialects.tables.write.written_keys import Stored
from graph_core.errors import GraphferryError, RowError, TooLargeError
from graph_core.model.foreign_keys import OrphanRowsError, Parent, Parents, RowConflictError
from graph_core.model.rows import Key, Row
from graph_core.model.schema import Model
from graph_core.model.values import key_converter, key_value

_UNIQUE, _EXCLUSION = "23505", "23P01"
# A key of these types is stored as it is given, and equals no other.
_STRICT_KEYS = ("smallint", "Int", "bigint", "Boolean", "String", "timestamptz", "numeric")


class SqlWriter(PlainWriter):
    """Writes plain rows through SQL, and sets orphan rows and conflicts apart from other errors."""

    def __init__(self, api: Api, transactions: Transactions, tables: dict[str, Table]) -> None:
        super().__init__(api)
        self._transactions, self._tables = transactions, tables
        self._parents = Parents(api.schema)
        self._one_at_a_time = Lock()

    def write(self, rows: Sequence[Row]) -> None:
        try:
            self._write(rows)
        except DanglingError:
            orphans = self._parents.orphans(rows, self._absent)
            try:
                self._write([row for row in rows if (row.model, row.key) not in orphans])
            except DanglingError as error:
                if any(self._may_be_blocked(name) for name in {row.model for row in rows}):
                    raise RowConflictError(str(error)) from None
                raise
            if orphans:
                raise OrphanRowsError(orphans) from None

    def replace(self, rows: Sequence[Row], stale: Ids) -> None:
        """Deletes the stale rows and rewrites the others in one transaction."""
        for table in (self._tables[name] for name in {row.model for row in rows}):
            has_triggers = any(trigger.events & DELETE for trigger in table.catalog.triggers)
            if has_triggers and self._transactions.fire_triggers:
                raise RowError(
                    f"Rows of {table.name} would be deleted and inserted again, which its triggers "
                    "would act on. Leave out --fire-triggers."
                )
        self._store(self._groups(rows), stale)

    def _may_be_blocked(self, name: str) -> bool:
        """Whether a broken foreign key may be repaired by the rest of the copy.

        It may if other rows refer to a value that can change. It cannot if its parent is untracked.
        """
        catalog, model = self._tables[name].catalog, self._api.schema.models[name]
        may_change = (
            _key_may_change(model) or set(r.targets) - set(catalog.key) for r in catalog.referrers
        )
        return any(may_change) or not any(link.is_untracked for link in catalog.links)

    def _write(self, rows: Sequence[Row]) -> None:
        """Writes the rows at once, as they may refer to one another. Only overload splits them."""

        def send(part: Sequence[Row]) -> None:
            self._store(self._groups(part), can_shrink=len(part) > 1)

        # Side by side, `bob` could replace `Bob` without either write seeing the other's key.
        models = (self._api.schema.models[name] for name in {row.model for row in rows})
        is_folded = any(model.fields[name].folding for model in models for name in model.key)
        try:
            with self._one_at_a_time if is_folded else nullcontext():
                list(self._size.each(rows, send))
        except TooLargeError as error:
            raise RowError(str(error)) from None

    def _store(
        self, groups: list[Group], stale: Ids | None = None, *, can_shrink: bool = False
    ) -> None:
        for model, records, _ in groups:
            lossy_casts.check(model, records)
        own = [
            RowGroup(InputRows(self._tables[model.name], records), model.key, place)
            for place, (model, records, _) in enumerate(groups)
        ]
        stale_parts = [
            RowGroup.of_ids(self._tables[name], self._api.bindings[name], ids, place, {})
            for place, (name, ids) in enumerate((stale or {}).items(), len(own))
        ]
        parts = [*own, *stale_parts]
        loose = [part for part in own if _key_may_change(groups[part.place].model)]
        keys = f"to_json(array[{', '.join(map(_stored_keys, loose))}]::json[])"
        sql = f"""
            _result := {keys};
            {statements.upsert(own) if stale is None else statements.replace(own, stale_parts)}
            {"".join(map(statements.check, own))}
            {"".join(sequences.advance(part) for part in own)}
            {FIX_OUTPUT}
            _result := json_build_array(_result, {keys});
        """
        inputs = [part.given for part in parts]
        events = INSERT | UPDATE | (0 if stale is None else DELETE)
        try:
            before, after = self._transactions.run(inputs, events, sql, can_shrink=can_shrink)
        except DatabaseError as error:
            raise self._explained(error, parts, is_replacing=stale is not None) from None
        for part, *reported in zip(loose, before, after, strict=True):
            model, _, given = groups[part.place]
            found = (self._keys(model, keys) for keys in reported)
            self.written.note(model.name, map(Stored._make, zip(given, *found, strict=True)))

    def _keys(self, model: Model, reported: list[list[Any] | None]) -> Iterator[Key | None]:
        table = self._tables[model.name]
        readers = [(table.columns[n], key_converter(model.fields[n])) for n in model.key]
        for key in reported:
            pairs = zip(readers, key or (), strict=False)
            yield tuple(make(exact_values.value(c, read)) for (c, make), read in pairs) or None

    def _explained(
        self, error: DatabaseError, parts: list[RowGroup], *, is_replacing: bool
    ) -> Exception:
        if error.sql_state in (_UNIQUE, _EXCLUSION):
            return RowConflictError(
                f"It conflicts with a row in the destination: {error.reason}. If the source no "
                "longer has that row, add --mirror."
            )
        if error.sql_state != statements.CHANGED:
            return classify(parts[0].given.table.name, error)
        place, field = map(int, error.reason.split())
        part, table = parts[place], parts[place].given.table
        triggers = ", ".join(dict.fromkeys(trigger.name for trigger in table.catalog.triggers))
        triggers *= self._transactions.fire_triggers
        if field < 0:
            cause = f"its triggers ({triggers})" if triggers else "the types of its key"
            return RowError(f"The destination changed its key or dropped it. Check {cause}.")
        name = part.checked[field]
        if name in part.pinned and not is_replacing:
            return RowConflictError(f"Its {name} cannot change while other rows depend on it.")
        if triggers:
            return GraphferryError(
                f"The destination's triggers ({triggers}) or its column change {table.name}.{name}."
                " Leave out --fire-triggers, or leave the column to them with exclude_fields_map."
            )
        return lossy_casts.refusal(table.name, name, table.columns[name].type)

    def _absent(self, parents: list[Parent]) -> Iterator[Parent]:
        """Yields the parents that the database does not have."""
        wanted = defaultdict[tuple[str, tuple[str, ...]], list[Parent]](list)
        for parent in parents:
            wanted[parent.model, parent.columns].append(parent)
        for (model, columns), alike in wanted.items():
            table = self._tables[model]
            records = [dict(zip(columns, map(key_value, p.values), strict=True)) for p in alike]
            given = InputRows(table, records)
            query = (
                f"select json_agg(not exists (select from {table.own_rows} stored where "
                f"{given.matches(columns)}) order by given.n) from {given.rows()}"
            )
            # As a write, so that a value which the column cannot hold is reported as such.
            with suppress(DatabaseError):
                found = self._transactions.admin.write(table.source, f"_result := ({query});")
                yield from compress(alike, found)


def _key_may_change(model: Model) -> bool:
    """Whether the database may store a key in another form, or treat two keys as equal."""
    key = [model.fields[name] for name in model.key]
    return any(f.folding or f.is_list or f.type not in _STRICT_KEYS for f in key)


def _stored_keys(part: RowGroup) -> str:
    """SQL that gives, for each record, the key of the stored row that it matches."""
    table = part.given.table
    key = ", ".join(exact_values.selection(table, name) for name in part.key)
    return (
        f"(select json_agg((select json_build_array({key}) from {table.own_rows} stored"
        f" where {part.is_stored}) order by given.n) from {part.rows})"
    )
