"""Makes Hasura's scans exact: GraphQL finds the rows, and SQL reads what GraphQL would change."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any, cast

from graphql import DocumentNode, GraphQLSchema, SelectionSetNode, get_named_type

from graph_core.dialects.hasura import without_sql
from graph_core.dialects.hasura.admin_api import AdminApi
from graph_core.dialects.hasura.sql import exact_values
from graph_core.dialects.hasura.sql.input_rows import InputRows
from graph_core.dialects.hasura.tables import Table
from graph_core.dialects.interface import Condition, Countable, Graph, Page, Scan, Span
from graph_core.dialects.tables.api import Api
from graph_core.dialects.user_query import Operation, reply_name
from graph_core.errors import ConfigError, ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.request_size import RequestSize

_ROWS_PER_REQUEST = 10_000
Columns = dict[str, str]
"""Columns by the names that they have in a scan's rows."""


class _AmendedScan:
    """A scan whose pages are amended. It is not `Trimmable`, since that needs their whole rows."""

    def __init__(self, inner: Scan, amend: Callable[[Page], Page]) -> None:
        self.inner, self.amend = inner, amend
        self.model, self.is_limited = inner.model, inner.is_limited

    @property
    def signature(self) -> str:
        return self.inner.signature

    def nested(self, row: JsonObject) -> JsonObject:
        return self.inner.nested(row)

    def condition(self, span: Span, since: datetime | None) -> Condition:
        return cast(Countable, self.inner).condition(span, since)

    def pages(
        self, span: Span, since: datetime | None = None, *, stamps_only: bool = False
    ) -> Iterator[Page]:
        pages = self.inner.pages(span, since, stamps_only=stamps_only)
        return pages if stamps_only else map(self.amend, pages)


class ExactReads:
    """Wraps scans so that SQL re-reads each value that GraphQL may have changed."""

    def __init__(self, graph: Graph, api: Api, admin: AdminApi, tables: dict[str, Table]) -> None:
        self._graph, self._api, self._admin, self._tables = graph, api, admin, tables
        self._size = RequestSize(_ROWS_PER_REQUEST)

    def scan(self, scan: Scan, columns: Columns) -> Scan:
        """Wraps a scan of these columns. Raises ConfigError if not even SQL can make it exact."""
        table, binding = self._tables[scan.model], self._api.bindings[scan.model]
        if not table.tracked:
            without_sql.refuse_inexact(self._graph, table, columns.values())
            check = partial(without_sql.check_page, self._graph, table, binding, columns)
            return _AmendedScan(scan, check)
        self._refuse_untracked_children(table)
        key = [name for name in binding.model.key if name in binding.model.fields]
        key = [name for name in key if table.field(name).type not in ("Float", "float8")]
        if name := self._first_with_literals(table, key):
            raise ConfigError(
                f"{table.name}.{name} is part of the key, and holds a value by which GraphQL "
                f"cannot find a row. Leave the table out with --exclude-models {table.name}."
            )
        # Rows of two tables may share a key, and GraphQL does not say which is whose.
        if not table.has_children:
            columns = {a: n for a, n in columns.items() if exact_values.may_be_inexact(table, n)}
        is_exact = not (columns or table.has_children)
        return scan if is_exact else _AmendedScan(scan, partial(self._amend, table, columns))

    def query(self, scan: Scan, document: DocumentNode, types: GraphQLSchema) -> Scan:
        """Wraps the scan of a user's query.

        Only its root rows have ids for SQL to use, so inexact values in nested rows are refused.
        """
        operation = Operation(document)
        own, nested = Columns(), defaultdict[str, set[str]](set)

        def visit(selections: SelectionSetNode, kind: Any, depth: int) -> None:
            table = self._tables.get(kind.name)
            for node in operation.fields(selections):
                if node.selection_set:
                    inner = get_named_type(kind.fields[node.name.value].type)
                    visit(node.selection_set, inner, depth + 1)
                elif table and node.name.value in table.shown and not node.arguments:
                    if depth == 1:
                        own[reply_name(node)] = node.name.value
                    else:
                        nested[table.name].add(node.name.value)

        visit(operation.node.selection_set, types.query_type, 0)
        for model, names in nested.items():
            table = self._tables[model]
            if not table.tracked:
                without_sql.refuse_inexact(self._graph, table, names)
            elif name := self._first_with_literals(table, sorted(names), or_uppercased=True):
                raise ConfigError(
                    f"The query selects {model}.{name} inside another row, where GraphQL would "
                    f"change some of its values. Leave it out, and copy {model} by itself."
                )
        return self.scan(scan, own)

    def _amend(self, table: Table, columns: Columns, page: Page) -> Page:
        ids = [stamp.id for stamp in page.stamps]
        found = chain.from_iterable(self._size.each(ids, partial(self._read, table, columns)))
        rows, stamps, lost = dict[str, JsonObject](), {}, []
        for row, stamp, exact in zip(page.rows, page.stamps, found, strict=True):
            if exact is None:
                lost.append(stamp.id)
            elif exact is not False:
                for (alias, name), selected in zip(columns.items(), exact, strict=True):
                    if selected:
                        row[alias] = exact_values.value(table.columns[name], selected)
                    else:
                        row.setdefault(alias, None)
                rows[stamp.id], stamps[stamp.id] = row, stamp
        is_doubled = not table.has_children and len(rows) + len(lost) < len(ids)
        if is_doubled or (lost and not self._are_deleted(table, lost)):
            raise ServerError(
                "SQL does not find a row under the key that GraphQL shows. If the row was just "
                "deleted, run the copy again. If not, look at the database's extra_float_digits."
            )
        return page._replace(rows=list(rows.values()), stamps=list(stamps.values()))

    def _are_deleted(self, table: Table, ids: list[str]) -> bool:
        """Whether these rows are certainly gone, which only a key with exact values can show."""
        names = self._api.bindings[table.name].ids
        is_exact = not any(exact_values.may_be_inexact(table, name) for name in names.columns)
        return is_exact and not self._graph.exists([(table.name, names.among(ids))])[0]

    def _read(self, table: Table, columns: Columns, ids: Sequence[str]) -> list[Any]:
        """Reads each id's columns: None if it has no row, False if the row is a child table's."""
        names = self._api.bindings[table.name].ids
        given = InputRows(table, list(map(names.record, ids)), as_shown=True)
        selected = ", ".join(
            f"case when {'true' if table.has_children else exact_values.inexact_test(table, name)}"
            f" then {exact_values.selection(table, name)} end"
            for name in columns.values()
        )
        is_given = given.matches(names.columns)
        query = f"""
            select json_agg(coalesce(
              (select to_json(array[{selected}]::json[])
                from {table.own_rows} stored where {is_given}),
              (select 'false'::json from {table.sql_name} stored where {is_given} limit 1))
            order by given.n) from {given.rows()}
        """
        found: list[Any] = self._admin.read(table.source, query, can_shrink=len(ids) > 1)
        return found

    def _first_with_literals(
        self, table: Table, names: Collection[str], *, or_uppercased: bool = False
    ) -> str | None:
        """The first of the columns in which some row has a value that JSON cannot hold."""
        for name in (name for name in names if exact_values.may_be_inexact(table, name)):
            test = exact_values.needs_literal(table, name)
            if or_uppercased and name in table.uppercased:
                test = exact_values.inexact_test(table, name)
            query = f"select to_json(exists (select from {table.sql_name} stored where {test}))"
            if self._admin.read(table.source, query):
                return name
        return None

    def _refuse_untracked_children(self, table: Table) -> None:
        for child in table.catalog.untracked_descendants if table.has_children else ():
            query = f"select to_json(exists (select from only {child}))"
            if self._admin.read(table.source, query):
                raise ConfigError(
                    f"{table.name} shows rows of {child}, which inherits from it and which Hasura "
                    f"does not track. Track it, or add --exclude-models {table.name}."
                )
