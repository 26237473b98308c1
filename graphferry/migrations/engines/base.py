"""The base class of the engines, which also opens their Spark sessions."""

from abc import abstractmethod
from contextlib import ExitStack, suppress
from threading import Lock
from typing import Any

import pyarrow as pa

from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.platform_api import Scan
from graphferry.migrations.rows import Rows
from graphferry.runner.spark.session import SparkSession, connected

Scans = dict[str, Scan]
"""The sources of a query, by alias."""
Settings = dict[str, str]

_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",  # An error where a cast would give null.
    "spark.sql.variable.substitute": "false",  # It would turn an unknown ${name} into nothing.
}


class Engine(ExitStack):
    """Moves a job's rows and runs its SQL. Closing it stops what it has started."""

    name: str

    def __init__(self) -> None:
        super().__init__()
        self._sessions: list[SparkSession] = []
        self._lock = Lock()

    @abstractmethod
    def rows(self, scan: Scan, stack: ExitStack) -> Rows:
        """Gives the rows of a scan, with no SQL."""

    def prepare_for_sql(self) -> None:
        """Raises ConfigError if something that SQL needs is not installed."""

    @abstractmethod
    def query(self, text: str, scans: Scans, settings: Settings, stack: ExitStack) -> Rows:
        """Validates a query over the scans, and gives its rows. None is read yet."""

    @abstractmethod
    def _address(self) -> str:
        """Gives the address of Spark Connect."""

    def evaluate(self, text: str) -> str:
        """Runs an inlineexpr, and gives its first row with commas between the values."""
        try:
            with ExitStack() as stack:
                first = next((b[:1] for b in self.query(text, {}, {}, stack).batches()), None)
        except GraphferryError as error:
            raise ConfigError(f"In an inlineexpr: {error}") from error
        if first is None or any(column.null_count for column in first.columns):
            raise ConfigError(f"An inlineexpr gave {'no row' if first is None else 'null'}.")
        return ",".join(map(_format_value, first.columns))

    def interrupt(self) -> None:
        """Makes the queries that other threads are waiting for fail."""
        for session in list(self._sessions):
            with suppress(Exception):
                session.interruptAll()

    def _session(self, settings: Settings, stack: ExitStack) -> SparkSession:
        with self._lock:
            session = stack.enter_context(connected(self._address()))
        self._sessions.append(session)
        stack.callback(self._sessions.remove, session)
        for key, value in (_SETTINGS | settings).items():
            try:
                session.conf.set(key, value)
            except Exception as error:
                reason = str(error).partition("\n")[0]
                raise ConfigError(f"properties: {key} cannot be set. {reason}") from error
        return session


def _format_value(column: Any) -> str:
    """Formats the first value. A time gets SQL's format, since most expressions go into SQL."""
    if pa.types.is_timestamp(column.type):
        return str(column[0].as_py().replace(tzinfo=None))
    return str(values.as_text(column)[0])
