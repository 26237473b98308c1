"""Runs a query on this machine's Spark. Rows go in and come out as Parquet files.

So Spark starts no Python to read a source and never sees a password, and a result of any size is
complete before its first row is written anywhere.
"""

import re
from pathlib import Path
from threading import Event

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from graph_core.errors import GraphferryError
from graph_core.prefetch import Prefetcher
from graphferry.migrations.arrow import values
from graphferry.migrations.engines import planning, spark_types
from graphferry.migrations.engines.base import Scans
from graphferry.migrations.formats import parquet
from graphferry.migrations.job.query_text import Query
from graphferry.migrations.platform_api import Batches
from graphferry.migrations.rows import READERS, LocalRows
from graphferry.runner.spark.session import SparkSession


class LocalQuery:
    """One query, with a folder for the Parquet files of its sources and its result."""

    def __init__(self, session: SparkSession, text: str, scans: Scans, folder: Path) -> None:
        """Checks the query against empty tables, and reads no row."""
        self._session, self._scans, self._folder = session, scans, folder
        self._query, self._is_abandoned = Query(text), Event()
        self._schemas = {
            alias: spark_types.schema_for(scan.schema, alias, self._query)
            for alias, scan in scans.items()
            if scan.schema.names
        }
        for alias in self._schemas:
            self._store(alias, [])
        self.schema = planning.arrow_schema(self._plan())

    def run(self) -> Batches:
        list(Prefetcher(*[map(self._fetch, self._schemas)] * READERS))
        result = self._folder / "result"
        try:
            with planning.explained(is_running=True):
                # Planned again, since the sizes of the files decide how Spark joins them.
                writer = planning.numbered(self._plan()).write
                writer.option("parquet.enable.dictionary", "false").parquet(str(result))
        except GraphferryError as error:
            error.args = (f"{error}{self._row_at_fault(error.__cause__)}",)
            raise
        # Part numbers give the order of an ORDER BY.
        parts = sorted(result.glob("part-*"))
        for part in sorted(parts, key=lambda path: int(path.name.split("-")[1])):
            with pa.OSFile(str(part)) as file:
                yield from planning.retyped(parquet.batches(file), self.schema)

    def abandon(self) -> None:
        self._is_abandoned.set()

    def _row_at_fault(self, error: BaseException | None) -> str:
        """Looks in the sources for the value that Spark could not cast, since it names no row."""
        if not (refused := planning.refused_value(error)):
            return ""
        value, expression = refused
        words = Query(f"select {expression}") if expression else self._query
        for alias, schema in self._schemas.items():
            plain = (f.name for f in schema if values.is_text(f.type) or values.is_number(f.type))
            names, before = list(filter(words.may_use, plain)), 0
            with pa.OSFile(str(self._path(alias))) as file:
                for batch in parquet.batches(file) if names else ():
                    for name in names:
                        if (row := pc.index(values.as_text(batch[name]), value).as_py()) >= 0:
                            return f" Row {before + row + 1:,} of {alias} has that value in {name}."
                    before += len(batch)
        return ""

    def _plan(self) -> planning.DataFrame:
        tables: planning.Tables = dict.fromkeys(self._scans)
        for alias, schema in self._schemas.items():
            reader = self._session.read.schema(planning.spark_schema(schema))
            # The job's properties must not shift old dates, and Spark takes a path as a pattern.
            pattern = re.sub(r"[][{}*?\\]", r"\\\g<0>", str(self._path(alias)))
            tables[alias] = reader.parquet(pattern, datetimeRebaseMode="CORRECTED")
        return planning.plan(self._session, self._query, tables)

    def _fetch(self, alias: str) -> None:
        try:
            self._store(alias, LocalRows(self._scans[alias]).batches())
        except GraphferryError as error:
            error.names_its_place = True  # Or the destination, which asked for the rows, is blamed.
            raise

    def _store(self, alias: str, batches: Batches) -> None:
        schema, plain = self._schemas[alias], {"use_dictionary": False, "write_statistics": False}
        with pq.ParquetWriter(self._path(alias), schema, compression="lz4", **plain) as file:
            for batch in spark_types.conformed(batches, schema, alias):
                if self._is_abandoned.is_set():
                    raise KeyboardInterrupt
                file.write_batch(batch)

    def _path(self, alias: str) -> Path:
        return self._folder / f"{list(self._schemas).index(alias)}.parquet"
