"""The engine for a Spark cluster, which it reaches over Spark Connect."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition

from graphferry.migrations.engines import planning, spark_types
from graphferry.migrations.engines.base import Engine, Scans, Settings
from graphferry.migrations.engines.spark.rows import SparkRows
from graphferry.migrations.engines.spark.task import KEY, KEY_SETTING, Task
from graphferry.migrations.job.query_text import Query
from graphferry.migrations.platform_api import Batches, Partition, Scan, SparkScan
from graphferry.migrations.rows import Rows
from graphferry.runner.spark.session import SparkSession


class ClusterEngine(Engine):
    """Runs a job on a cluster, whose workers read and write through the platforms' own code."""

    name = "spark"

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url

    def rows(self, scan: Scan, stack: ExitStack) -> Rows:
        """Reads each partition in a task. With no SQL, Spark's types do not limit the columns."""
        session = self._session({}, stack)
        if isinstance(scan, SparkScan):
            return SparkRows.of(_native(session, scan))
        count = len(scan.partitions)
        numbers = session.range(count, numPartitions=max(count, 1))
        return SparkRows(numbers, scan.schema, partial(_read_numbered, scan))

    def query(self, text: str, scans: Scans, settings: Settings, stack: ExitStack) -> Rows:
        session, query = self._session(settings, stack), Query(text)
        tables = {alias: _table(session, query, scans, alias) for alias in scans}
        return SparkRows.of(planning.plan(session, query, tables))

    def _address(self) -> str:
        return self._url

    def _session(self, settings: Settings, stack: ExitStack) -> SparkSession:
        return super()._session(settings | {KEY_SETTING: KEY}, stack)


def _read_numbered(scan: Scan, numbers: Batches) -> Batches:
    for batch in numbers:
        for number in batch["id"].to_pylist():
            yield from scan.partitions[number]()


def _native(session: SparkSession, scan: SparkScan) -> planning.DataFrame:
    with planning.explained():
        for key, value in scan.settings.items():
            session.conf.set(key, value)
        return session.sql(scan.query)


def _table(session: SparkSession, query: Query, scans: Scans, alias: str) -> planning.DataFrame:
    """Shows any platform to Spark as a Python data source. Gives None if it has no columns."""
    scan, name = scans[alias], f"graphferry{list(scans).index(alias)}"
    if isinstance(scan, SparkScan):
        return _native(session, scan)
    if not scan.schema.names:
        return None
    schema = spark_types.schema_for(scan.schema, alias, query)
    tasks = [Task(partial(_read, partition, schema, alias)) for partition in scan.partitions]

    class Reader(DataSourceReader):  # type: ignore[misc]
        def partitions(self) -> list[InputPartition]:
            return [InputPartition(number) for number in range(max(len(tasks), 1))]

        def read(self, partition: InputPartition) -> Batches:
            return tasks[partition.value]() if tasks else iter(())

    class Platform(DataSource):  # type: ignore[misc]
        @classmethod
        def name(cls) -> str:
            return name

        def schema(self) -> Any:
            return planning.spark_schema(schema)

        def reader(self, schema: Any) -> Reader:
            return Reader()

    with planning.explained():
        session.dataSource.register(Platform)
        return session.read.format(name).load()


def _read(partition: Partition, schema: pa.Schema, alias: str) -> Batches:
    return spark_types.conformed(partition(), schema, alias)
