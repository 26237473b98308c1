"""The default engine, which runs on this machine."""

from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from graph_core import extras
from graphferry.migrations.engines.base import Engine, Scans, Settings
from graphferry.migrations.engines.local_spark import LocalSpark
from graphferry.migrations.platform_api import Scan
from graphferry.migrations.rows import LocalRows, Rows


class LocalEngine(Engine):
    """Moves rows in this process, and starts a local Spark only for SQL."""

    name = "local"

    def rows(self, scan: Scan, stack: ExitStack) -> Rows:
        return LocalRows(scan)

    def prepare_for_sql(self) -> None:
        self._spark  # noqa: B018

    def query(self, text: str, scans: Scans, settings: Settings, stack: ExitStack) -> Rows:
        spark = self._spark  # It starts while PySpark is imported.
        from graphferry.migrations.engines.local_query import LocalQuery

        session = self._session(settings, stack)
        folder = TemporaryDirectory(dir=spark.folder, ignore_cleanup_errors=True)
        query = LocalQuery(session, text, scans, Path(stack.enter_context(folder)))
        stack.callback(query.abandon)
        return LocalRows(Scan(query.schema, [query.run]))

    def _address(self) -> str:
        return self._spark.address

    @cached_property
    def _spark(self) -> LocalSpark:
        extras.require("spark", "pyspark", "py4j", "grpc", purpose="SQL")
        return self.enter_context(closing(LocalSpark()))
