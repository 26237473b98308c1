"""What a migration asks of an engine."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from threading import Lock
from typing import Any, Self

import pyarrow as pa

from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.platform_api import Scan
from graphferry.migrations.rows import Rows
from graphferry.runner.spark.session import SparkSession, connected

_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",  # An error where a cast would give null.
    "spark.sql.variable.substitute": "false",  # It would turn an unknown ${name} into nothing.
}


class Engine(ABC):
    name: str

    def __init__(self) -> None:
        self._sessions: list[SparkSession] = []
        self._lock, self._owned = Lock(), ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._owned.close()

    @abstractmethod
    def rows(self, scan: Scan, stack: ExitStack) -> Rows: ...

    def prepare_for_sql(self) -> None:  # noqa: B027
        """Raises ConfigError if something that SQL needs is not installed."""

    @abstractmethod
    def query(
        self, text: str, scans: Mapping[str, Scan], settings: Mapping[str, str], stack: ExitStack
    ) -> Rows:
        """Finds what is wrong with the query now, and reads no row until they are asked for."""

    @abstractmethod
    def _address(self) -> str:
        """Of Spark Connect."""

    def evaluate(self, text: str) -> str:
        """An inlineexpr: the first row, with commas between its values."""
        try:
            with ExitStack() as stack:
                first = next((b[:1] for b in self.query(text, {}, {}, stack).batches()), None)
        except GraphferryError as error:
            raise ConfigError(f"In an inlineexpr: {error}") from error
        if first is None or any(column.null_count for column in first.columns):
            raise ConfigError(f"An inlineexpr gave {'no row' if first is None else 'null'}.")
        return ",".join(map(_spelt, first.columns))

    def interrupt(self) -> None:
        """Makes the queries that other threads are waiting for fail."""
        for session in list(self._sessions):
            with suppress(Exception):
                session.interruptAll()

    def _session(self, settings: Mapping[str, str], stack: ExitStack) -> SparkSession:
        with self._lock:
            session = stack.enter_context(connected(self._address()))
        self._sessions.append(session)
        stack.callback(self._sessions.remove, session)
        for key, value in (_SETTINGS | dict(settings)).items():
            try:
                session.conf.set(key, value)
            except Exception as error:
                reason = str(error).partition("\n")[0]
                raise ConfigError(f"properties: {key} cannot be set. {reason}") from error
        return session


def _spelt(column: Any) -> str:
    """A time is spelt as SQL wants it, since that is where most expressions go."""
    if pa.types.is_timestamp(column.type):
        moment = column[0].as_py().replace(tzinfo=None)
        return str(moment.isoformat(" "))
    return str(values.as_text(column)[0])
