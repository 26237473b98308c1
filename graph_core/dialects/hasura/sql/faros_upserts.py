"""Upserts the Faros models of Community Edition through SQL, so that no trigger fires."""

from collections.abc import Sequence

from graph_core.dialects.hasura.admin_api import identifier
from graph_core.dialects.hasura.pg_catalog import INSERT, UPDATE
from graph_core.dialects.hasura.sql.input_rows import InputRows, column_list, stored
from graph_core.dialects.hasura.sql.transaction import Transactions
from graph_core.dialects.hasura.tables import Table
from graph_core.dialects.interface import Condition
from graph_core.exact_json import JsonObject
from graph_core.model.schema import ORIGIN


class FarosUpserts:
    """Does the work of `Api.upsert` through SQL."""

    def __init__(self, transactions: Transactions, tables: dict[str, Table]) -> None:
        self._transactions, self._tables = transactions, tables

    def upsert(
        self,
        model: str,
        rows: list[JsonObject],
        update: list[str],
        only: Condition | None,
        returning: Sequence[str],
    ) -> JsonObject:
        """Upserts rows. Any `only` is taken to mean phantoms, the one condition that is used."""
        if not rows:
            return {"affected_rows": 0, "returning": []}
        table, given = self._tables[model], InputRows(self._tables[model], rows)
        action = "nothing"
        if update:
            new = ", ".join(identifier("excluded", table.columns[name].name) for name in update)
            action = f"update set ({column_list(table, update)}) = row({new})"
            action += f" where {stored(table, ORIGIN)} is null" if only else ""
        shown = (f"{stored(table, n)} as {identifier(n)}" for n in dict.fromkeys(returning))
        sql = f"""
            with written as (
              insert into {table.sql_name} as stored ({column_list(table, given.names)})
              select {given.values(given.names)} from {given.rows("_given[1]")} order by given.n
              on conflict (id) do {action} returning {", ".join(shown)})
            select coalesce(json_agg(written), '[]') into _result from written;
        """
        found = self._transactions.run([given], INSERT | UPDATE, sql, can_shrink=len(rows) > 1)
        return {"affected_rows": len(found), "returning": found}
