"""Runs a migration of many tables, as one ordinary migration for each."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from threading import Event
from typing import Any, cast
from urllib.parse import quote

from graph_core.errors import GraphferryError
from graphferry.migrations.cursors import State
from graphferry.migrations.engines.base import Engine
from graphferry.migrations.job.model import Job, Migration
from graphferry.migrations.migration import MigrationRunner
from graphferry.migrations.platforms.shared.sql.changes.tables import prepare_changes
from graphferry.migrations.platforms.shared.sql.destination import SqlDestination
from graphferry.migrations.platforms.shared.sql.source import SqlSource
from graphferry.migrations.platforms.shared.sql.tables import left_out
from graphferry.migrations.platforms.shared.sql.tables.catalog import Listed
from graphferry.migrations.platforms.shared.sql.tables.transaction import Pair, Transaction
from graphferry.migrations.reports.model import MigrationResult, now


def expand(migration: Migration, stack: ExitStack) -> list[tuple[Listed, Migration]]:
    """Gives each table and its migration, parents first. They read one snapshot, where possible.

    It writes nothing, and the migrations have no commands.
    """
    source = cast(SqlSource, _without_commands(migration.all_sources[0]))
    destination = _without_commands(migration.destination)
    with source.explaining_errors():
        source, listed = stack.enter_context(source.listing())
    parts: dict[str, tuple[Listed, Migration]] = {}
    for one in listed:
        reader = source.model_copy(update={"table": source.sql_name(one.table), "tables": ()})
        if isinstance(destination, SqlDestination):
            writer = destination.for_table(destination.sql_name(destination.name_for(one, source)))
            writer._key, writer._required = one.key, one.required
            names = (one.table, *[one.table._replace(within=())] * one.is_in_default_schema)
            if writer.address == source.address and writer.table_name in names:
                raise GraphferryError(f"The source and destination are the same table, {writer}.")
        else:
            writer = destination.for_table(_file_name(one.name))
        # SQLite and some file systems ignore case.
        place = str(writer) if writer.platform == "postgres" else str(writer).lower()
        if place in parts:
            raise GraphferryError(
                f"The tables {parts[place][0].name} and {one.name} would both be written to "
                f"{writer}. Leave one out of tables, and give it a migration of its own."
            )
        ends = {"source": reader, "sources": (), "destination": writer}
        parts[place] = one, migration.model_copy(update=ends)
    return list(parts.values())


def _without_commands(config: Any) -> Any:
    with config.explaining_errors():
        config = config.with_secrets()
    fields = type(config).model_fields.items()
    return config.model_copy(update={n: f.default for n, f in fields if "_migrate_command" in n})


def _file_name(name: str) -> str:
    """Escapes what would make a table's name a path, a pattern, a partition or a hidden file."""
    kept = "".join(c if c.isalnum() or c in " ._-" else quote(c, safe="") for c in name)
    return f"%{ord(kept[0]):02X}{kept[1:]}" if kept[0] in "._" else kept


class TablesRunner(MigrationRunner):
    """Runs the tables' migrations in turn. In a database, they succeed or fail together.

    `show` is given their results once they are known, and again when a retry starts over.
    """

    def __init__(
        self,
        job: Job,
        migration: Migration,
        result: MigrationResult,
        engine: Engine,
        stop: Event,
        state: State | None,
        show: Callable[[Sequence[MigrationResult]], None],
    ) -> None:
        super().__init__(job, migration, result, engine, stop, state)
        self._show = show
        self._runners: list[MigrationRunner] = []

    def conclude(self) -> None:
        for runner in self._runners:
            runner.conclude()
            self.reached += runner.reached
        super().conclude()

    def _move(self, stack: ExitStack) -> None:
        self._step("opening")
        parts = expand(self._migration, stack)
        if not self._is_prepared:
            self._is_repeatable = False
            self._command("pre", [self._destination])
            self._is_prepared = self._is_repeatable = True
        pairs = [Pair(listed, part.source, part.destination) for listed, part in parts]
        if isinstance(self._destination, SqlDestination):
            with self._destination.explaining_errors():
                self._into_database(self._destination, pairs, stack)
        else:
            self._is_repeatable = False
            self._load(pairs, self._job)

    def _into_database(self, database: SqlDestination, pairs: list[Pair], stack: ExitStack) -> None:
        prepare_changes(pairs, self._before_adding)
        transaction = database.transaction(stack)
        chosen = transaction.prepare(pairs)
        results: list[MigrationResult] = []
        try:
            job = self._job.model_copy(update={"no_of_retries": 0})
            results = self._load(chosen, job, None if job.verifymigration else transaction)
            self._step("indexes and keys")
            transaction.complete()
            is_whole = not cast(SqlSource, self._sources[0]).tables
            notes = left_out.notes(transaction, is_whole=is_whole)
            self._step("committing")
            self._is_repeatable, self._result.rows_in_doubt = False, None
            transaction.commit()
        except BaseException:
            self._show([])
            self._result.rows = 0
            raise
        self._result.rows_in_doubt = 0
        self._result.rows = sum(result.rows for result in results)
        self._result.notes += notes
        if ignored := len(pairs) - len(chosen):
            self._is_ignored = not chosen
            self._result.notes.append(
                f"savemode is Ignore, so {ignored} of {len(pairs)} tables were left as they are."
            )

    def _before_adding(self, destination: object) -> None:
        if self._state:
            self._state.start_over(destination, "The destination has a new column")

    def _load(
        self, pairs: Sequence[Pair], job: Job, shortcuts: Transaction | None = None
    ) -> list[MigrationResult]:
        ends = [{"source": p.source, "sources": (), "destination": p.destination} for p in pairs]
        parts = [self._migration.model_copy(update=one) for one in ends]
        self._show(results := [part.result() for part in parts])
        self._step("tables")
        self._runners = []
        for pair, part, result in zip(pairs, parts, results, strict=True):
            result.status, result.started_at = "running", now()
            try:
                runner = MigrationRunner(job, part, result, self._engine, self._stop, self._state)
                result.step = "writing"
                if shortcuts and (rows := shortcuts.pipe(pair, runner._count)) is not None:
                    result.rows, result.attempts = rows, 1
                else:
                    runner.move()
            except BaseException:
                self._result.verification = result.verification
                self._show([other for other in results if other is not result])
                raise
            result.status, result.step, result.ended_at = "succeeded", "", now()
            self._result.rows += result.rows
            self._runners.append(runner)
        return results
