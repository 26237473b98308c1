"""Deletes rows through SQL, checking in the same transaction that no other row refers to them."""

from collections.abc import Iterator, Sequence

from graph_core.dialects.hasura.admin_api import identifier, literal
from graph_core.dialects.hasura.pg_catalog import DELETE, Referrer
from graph_core.dialects.hasura.sql import statements
from graph_core.dialects.hasura.sql.input_rows import stored
from graph_core.dialects.hasura.sql.statements import RowGroup
from graph_core.dialects.hasura.sql.transaction import Transactions
from graph_core.dialects.hasura.tables import Table
from graph_core.dialects.interface import Condition, Ids
from graph_core.dialects.tables.api import Api
from graph_core.dialects.tables.write.delete import Deleter, referred_to
from graph_core.errors import ServerError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model

Held = list[tuple[str, str, str]]
"""A model, one of its ids, and a table with a row that refers to it."""


class SqlDeleter(Deleter):
    """A `Deleter` that also checks untracked tables, so that no deletion cascades into them."""

    def __init__(self, api: Api, transactions: Transactions, tables: dict[str, Table]) -> None:
        super().__init__(api)
        self._transactions, self._tables = transactions, tables

    def delete_all(self, model: Model, ids: Sequence[str], where: Condition) -> int:
        deleted, held = self._attempt({model.name: list(ids)}, where)
        if held:
            raise referred_to({referrer for _, _, referrer in held})
        return deleted

    def delete_together(self, rows: Ids, where: Condition | None = None) -> Ids:
        kept = set[tuple[str, str]]()
        # Each round keeps some rows, whose references may then keep others.
        while free := _chosen(rows, kept, are_kept=False):
            if not (held := self._attempt(free, where or {})[1]):
                break
            kept.update((model, row_id) for model, row_id, _ in held)
        return _chosen(rows, kept, are_kept=True)

    def _delete_free(self, model: Model, where: Condition, ids: Sequence[str]) -> list[str]:
        return self.delete_together({model.name: list(ids)}, where).get(model.name, [])

    def _attempt(self, rows: Ids, where: Condition) -> tuple[int, Held]:
        """Deletes all the rows that meet `where`, or none if another row refers to one."""
        parts, guards = [], []
        for place, (name, ids) in enumerate(rows.items()):
            table, binding = self._tables[name], self._api.bindings[name]
            tests = dict(_column_tests(table, self._api.where(name, where)))
            equal = {column: value for column, value in tests.items() if value is not None}
            parts.append(RowGroup.of_ids(table, binding, ids, place, equal))
            nulls = (f"{stored(table, column)} is null" for column in tests.keys() - equal.keys())
            guards.append(" and ".join(nulls) or "true")
        going = [
            f"from {part.rows} join {part.given.table.own_rows} stored on {part.is_stored}"
            f" and {guard}"
            for part, guard in zip(parts, guards, strict=True)
        ]
        places = " union all ".join(f"select stored.tableoid, stored.ctid {sql}" for sql in going)
        holding = [
            f"select {part.place}, given.n, {literal(shown)} {sql} where exists ({_holds(link)})"
            for part, sql in zip(parts, going, strict=True)
            for shown, link in self._referrers(part.given.table)
        ]
        deletions = [f"{step} returning 1" for step in map(statements.deletion, parts, guards)]
        sql = f"""
            {"".join(f"perform {sql} for update of stored;" for sql in going)}
            with going (relation, place) as ({places}), held (part, n, referrer) as (
              {" union ".join(holding) or "select 0, 0, '' where false"})
            select json_build_array((select count(*) from going), array(
              select json_build_array(part, n, referrer) from held)) into _result;
            if json_array_length(_result -> 1) = 0 then
              {statements.in_order(deletions)}
              if exists ({places}) then _result := null; end if;
            end if;
        """
        if (outcome := self._transactions.run([p.given for p in parts], DELETE, sql)) is None:
            raise ServerError(f"The database did not delete all chosen rows of {', '.join(rows)}.")
        named = list(rows.items())
        held = [(named[part][0], named[part][1][n - 1], by) for part, n, by in outcome[1]]
        return (0 if held else outcome[0]), held

    def _referrers(self, table: Table) -> Iterator[tuple[str, Referrer]]:
        """The foreign keys to it, and the references that only Hasura's metadata knows of."""
        for link in table.catalog.referrers:
            yield link.name, link
        for model, reference in self._api.schema.referrers(table.name):
            other = self._tables[model.name]
            column = other.columns[self._api.bindings[model.name].name(reference.column)].name
            yield model.name, Referrer(other.sql_name, True, (column,), ("id",))


def _chosen(rows: Ids, kept: set[tuple[str, str]], *, are_kept: bool) -> Ids:
    chosen = {m: [i for i in ids if ((m, i) in kept) == are_kept] for m, ids in rows.items()}
    return {model: ids for model, ids in chosen.items() if ids}


def _holds(link: Referrer) -> str:
    pairs = zip(link.columns, link.targets, strict=True)
    joined = (f"{identifier('stored', to)} = {identifier('other', by)}" for by, to in pairs)
    return (
        f"select from {'' if link.is_partitioned else 'only '}{link.table} other"
        f" where {' and '.join(joined)} and not exists ("
        "select from going where relation = other.tableoid and place = other.ctid)"
    )


def _column_tests(table: Table, where: Condition) -> Iterator[tuple[str, JsonObject | None]]:
    """The values that a deletion asks of the table's own columns. GraphQL has tested the rest."""
    for name, test in where.items():
        if name == "_and":
            for part in test:
                yield from _column_tests(table, part)
        elif name in table.columns:
            yield name, test.get("_eq")
