"""Makes a migration's sources and destination ready for each other, and opens their rows."""

from collections import Counter
from contextlib import ExitStack
from typing import TypeVar, cast

import pyarrow as pa

from graph_core.errors import GraphferryError, suggestion
from graphferry.migrations.cursors import Increment, State
from graphferry.migrations.engines.base import Engine
from graphferry.migrations.job.model import Migration
from graphferry.migrations.platform_api import MissingError, PlatformConfig, Scan, Source
from graphferry.migrations.platforms.shared.save_modes import UpsertDestination
from graphferry.migrations.platforms.shared.sql.source import SqlSource
from graphferry.migrations.rows import LocalRows, Rows, scan_of

_NOTHING = Scan(pa.schema([]), [])
AnyConfig = TypeVar("AnyConfig", bound=PlatformConfig)


class Opener:
    """The reading side of one migration, which a run and a dry run share."""

    def __init__(self, migration: Migration, engine: Engine, state: State | None) -> None:
        self._migration, self._engine = migration, engine
        self.destination = _with_secrets(migration.destination)
        self.sources = [
            _with_secrets(source).for_destination(
                self.destination, is_transformed=bool(migration.sql or source.timeprecision)
            )
            for source in migration.all_sources
        ]
        self._sql = migration.sql and migration.sql.text()
        self._is_plain = not (migration.sql or migration.mappings or self.sources[0].timeprecision)
        if self._is_plain:
            self.sources[0], self.destination = self.destination.paired(self.sources[0])
        self.is_blank = False
        self.direct: Source | None = None
        """The source as it was opened, if its rows are written as they are."""
        self.increment: Increment | None = None
        if state and migration.has_cursor:
            destination = cast(UpsertDestination, self.destination)
            self.increment = Increment(state, migration, destination)

    def source_key(self) -> list[str]:
        """The primary key of the source's table, under the names that `mappings` give it."""
        if self._sql or not isinstance(source := self.sources[0], SqlSource):
            return []
        renamed = {m.source: m.destination or m.source for m in self._migration.mappings}
        with source.explaining_errors():
            return [renamed.get(name, name) for name in source.key()]

    def rows(self, stack: ExitStack) -> Rows:
        """Opens the rows to write. Nothing is read until they are asked for."""
        scans = {source.alias: self._scan(source, stack) for source in self.sources}
        self.is_blank = any(scan.is_blank for scan in scans.values())
        if self._sql:
            rows = self._engine.query(self._sql, scans, self._migration.properties, stack)
        else:
            rows = self._engine.rows(scans.popitem()[1], stack)
        if (mappings := self._migration.mappings) and rows.schema.names:
            columns = [_column_index(mapping.source, rows.schema.names) for mapping in mappings]
            rows = rows.selected(columns, [m.destination or m.source for m in mappings])
        if repeated := [name for name, count in Counter(rows.schema.names).items() if count > 1]:
            raise GraphferryError(
                f"The result has more than one column named {repeated[0]}. Give each its own name."
            )
        return rows

    def _scan(self, source: Source, stack: ExitStack) -> Scan:
        try:
            with source.explaining_errors():
                source = stack.enter_context(source.snapshot())
                if self.increment:
                    source = self.increment.narrowed(cast(SqlSource, source))
                self.direct = source if self._is_plain else None
                return scan_of(source)
        except MissingError:
            if self._sql and str(source) == str(self.destination):
                return _NOTHING
            raise

    def read_back(self, written: Rows, stack: ExitStack) -> Rows:
        """Opens the rows that the destination holds."""
        try:
            found = self._engine.rows(scan_of(self.destination), stack)
        except MissingError:
            return LocalRows(_NOTHING)
        names = written.schema.names
        if self.destination.IS_POSITIONAL and len(names) == len(found.schema):
            by_lower = {name.lower(): name for name in names}
            own = [by_lower.get(name.lower()) for name in found.schema.names]
            return found.selected(range(len(names)), own if all(own) else names)  # type: ignore[arg-type]
        return found


def _with_secrets(config: AnyConfig) -> AnyConfig:
    with config.explaining_errors():
        return config.with_secrets()


def _column_index(name: str, columns: list[str]) -> int:
    if columns.count(name) != 1:
        how_many = "more than one" if name in columns else "no"
        raise GraphferryError(
            f"mappings: there is {how_many} column {name}.{suggestion(name, set(columns) - {name})}"
        )
    return columns.index(name)
