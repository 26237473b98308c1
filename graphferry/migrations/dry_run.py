"""Finds out what a job would do: it opens each migration as a run does, and writes nothing."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from graph_core.errors import GraphferryError, explain
from graphferry.migrations.arrow.casting import same_name
from graphferry.migrations.cursors import State, check_given
from graphferry.migrations.engines.base import Engine
from graphferry.migrations.job.model import Job, Migration
from graphferry.migrations.opening import Opener
from graphferry.migrations.platform_api import MissingError
from graphferry.migrations.platforms.shared.files.base import FileDestination
from graphferry.migrations.platforms.shared.save_modes import SaveModeDestination
from graphferry.migrations.platforms.shared.sql.destination import SqlDestination
from graphferry.migrations.platforms.shared.sql.load import new_types
from graphferry.migrations.platforms.shared.sql.source import SqlSource
from graphferry.migrations.platforms.shared.sql.tables import catalog
from graphferry.migrations.reports.model import MigrationReport, Plan, PlannedColumn
from graphferry.migrations.tables import expand


def plan_job(job: Job, report: MigrationReport, engine: Engine, path: Path | None) -> None:
    """Gives each table a result with its plan, or with the error that would stop a run."""
    check_given(path, job)
    state = State(path, is_read_only=True) if path else None
    if any(migration.sql for migration in job.migrations):
        engine.prepare_for_sql()
    if any(c.commands("pre") for migration in job.migrations for c in migration.configs):
        report.notes.append("The pre commands were not run, so a run may find other tables.")
    report.migrations = []
    for migration in job.migrations:
        with ExitStack() as stack:
            many = migration.has_many_tables
            for part in [part for _, part in expand(migration, stack)] if many else [migration]:
                report.migrations.append(result := part.result("running"))
                try:
                    result.plan = _plan(part, engine, state, result.notes, of_many=many)
                    result.status = "skipped"
                except GraphferryError as error:
                    result.status, result.error = "failed", str(explain(error))
                    report.error = "A run would fail."


def _plan(
    migration: Migration, engine: Engine, state: State | None, notes: list[str], *, of_many: bool
) -> Plan:
    opener = Opener(migration, engine, state)
    source, destination = opener.sources[0], opener.destination
    with ExitStack() as stack:
        rows = opener.rows(stack)
        types = {field.name: str(field.type) for field in rows.schema}
        if isinstance(source, SqlSource) and not (migration.sql or migration.mappings):
            changed = opener.increment and opener.increment.condition
            where = f"where {changed}" if changed else ""
            with source.explaining_errors(), source.connected() as connection:
                relation = source.relation(connection)
                types |= {c.name: c.declared for c in source.describe(connection, relation)}
                (count,) = source.scalars(connection, f"select count(*) from {relation}\n{where}")
        else:
            count = sum(map(len, rows.batches()))
        plan = Plan(int(count), [PlannedColumn(n, types[n]) for n in rows.schema.names])
        if opener.increment and opener.increment.note:
            notes.append(opener.increment.note)
        with destination.explaining_errors():
            if isinstance(destination, SqlDestination):
                destination._source_key = destination._source_key or opener.source_key()
                plan.action = _for_table(destination, rows.schema, plan, of_many, stack)
            elif isinstance(destination, SaveModeDestination):
                plan.action = _for_other(destination, rows.schema)
            else:
                notes.append(f"A dry run does not connect to {destination}.")
    is_cloned = of_many and source.platform == destination.platform == "postgres"
    if is_cloned and plan.action == "create":
        for column in plan.columns:  # The run would create the types too.
            column.stored_as = column.type
    return plan


def _for_table(
    database: SqlDestination, schema: pa.Schema, plan: Plan, of_many: bool, stack: ExitStack
) -> str:
    if database.platform == "sqlite" and not Path(database.address).exists():
        folder = stack.enter_context(TemporaryDirectory())  # To connect would create the file.
        database = database.model_copy(update={"path": f"{folder}/empty"})
    connection, table = stack.enter_context(database.connected()), database.table_name
    there: dict[str, str] = {}
    if database.exists(connection, table):
        if database.skips_existing("table"):
            return "ignore"
        there = {column.name: column.declared for column in database.columns(connection, table)}
        database.new_fields(schema, there)
        if database.savemode == "Overwrite" and not of_many:
            database.check_overwrite(connection, table)
    if database.savemode == "Upsert":
        found = catalog.find(database, connection, table) if there else None
        database._key = database.key_among(schema.names, found.key if found else ())
    new = new_types(database, connection, schema)
    if there:  # The rows that are there have no value for an added column.
        new = {name: kind.removesuffix(" not null") for name, kind in new.items()}
    for column in plan.columns:
        name = same_name(column.name, there)
        column.stored_as, column.is_new = there[name] if name else new[column.name], not name
        column.is_key = column.name in database._key and (not there or database.effect == "upsert")
    return database.effect if there else "create"


def _for_other(destination: SaveModeDestination, schema: pa.Schema) -> str:
    if isinstance(destination, FileDestination):
        if destination.load(schema, is_distributed=False) is None:  # Only `write` stages a file.
            return "ignore"
        store, root = destination.store, destination.root
        return destination.effect if store.find(root) or any(store.walk(root)) else "create"
    try:
        destination.read_back()
    except MissingError:
        return "create"
    return "ignore" if destination.skips_existing("destination") else destination.effect
