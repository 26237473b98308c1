"""Reads and writes Hive tables, through the catalog of the Spark cluster that runs the job."""

from typing import Any, Literal

import pyarrow as pa
from pydantic import Field

from graph_core.config.base import Name
from graph_core.errors import GraphferryError
from graphferry.migrations.platform_api import PlatformConfig, Source, SparkLoad, SparkScan
from graphferry.migrations.platforms.shared.save_modes import SaveModeDestination
from graphferry.migrations.syntax.section import Settings

_DYNAMIC = {
    "hive.exec.dynamic.partition": "true",
    "hive.exec.dynamic.partition.mode": "nonstrict",
    "spark.sql.sources.partitionOverwriteMode": "dynamic",
}


def _quoted(*names: str) -> str:
    return ".".join(f"`{name.replace('`', '``')}`" for name in names if name)


class _Hive(PlatformConfig):
    NEEDS_SPARK = True
    IGNORED = PlatformConfig.IGNORED | {"format"}

    properties: Settings = Field(default_factory=dict)
    """Settings of the Spark session."""


class HiveSource(_Hive, Source):
    """A query on Hive tables."""

    query: Name

    @property
    def location(self) -> str:
        return "query"

    def scan(self) -> SparkScan:
        return SparkScan(query=self.query, settings=self.properties)


class HiveDestination(_Hive, SaveModeDestination):
    """An existing Hive table."""

    IS_POSITIONAL = True

    database: str = ""
    table: Name
    """The table's name. It must exist."""
    partitions: bool = False
    """The table is partitioned. Overwrite then replaces only the partitions that get rows."""

    @property
    def location(self) -> str:
        return ".".join(filter(None, (self.database, self.table)))

    @property
    def quoted(self) -> str:
        return _quoted(*self.location.split("."))

    @property
    def effect(self) -> Literal["append", "replace", "upsert"]:
        return "upsert" if self.partitions and self.savemode == "Overwrite" else super().effect

    def load(self, schema: pa.Schema, *, is_distributed: bool) -> SparkLoad:
        if self.savemode in ("ErrorIfExists", "Ignore"):
            raise GraphferryError("The table must exist, so savemode must be Append or Overwrite.")
        return _Insert(self)

    def read_back(self) -> SparkScan:
        return SparkScan(query=f"select * from {self.quoted}", settings=self.properties)


class _Insert(SparkLoad):
    def __init__(self, config: HiveDestination) -> None:
        self._config = config

    def insert(self, frame: Any) -> None:
        config, session = self._config, frame.sparkSession
        for key, value in ((_DYNAMIC if config.partitions else {}) | config.properties).items():
            session.conf.set(key, value)
        target = session.table(config.quoted).schema
        partitions = [c.name for c in session.catalog.listColumns(config.quoted) if c.isPartition]
        if bool(partitions) != config.partitions:
            raise GraphferryError("partitions must be true exactly when the table is partitioned.")
        frame = frame.select(*map(_quoted, _in_order(frame.columns, target.names)))
        pairs = zip(frame.schema, target, strict=True)
        frame = frame.select(*(_exactly(frame, given, wanted) for given, wanted in pairs))
        for name in partitions:
            if not frame.where(frame[_quoted(name)].cast("string") == "").isEmpty():
                raise GraphferryError(f"Hive would store empty text in {name} as null.")
        self.in_doubt = None
        frame.write.insertInto(config.quoted, overwrite=config.savemode == "Overwrite")


def _in_order(given: list[str], wanted: list[str]) -> list[str]:
    """Orders the columns as the table's: by name if all names match, or else by position.

    It raises if a position contradicts a name.
    """
    by_lower, lowered = {name.lower(): name for name in given}, [name.lower() for name in wanted]
    if len(given) != len(wanted):
        raise GraphferryError(f"The table has {len(wanted)} columns, and the rows {len(given)}.")
    if by_lower.keys() == set(lowered):
        return [by_lower[name] for name in lowered]
    for name, place in zip(given, lowered, strict=True):
        if name.lower() != place and name.lower() in lowered:
            raise GraphferryError(
                f"By its position, {name} would go into {place}. Use the table's names."
            )
    return given


def _exactly(frame: Any, given: Any, wanted: Any) -> Any:
    """Casts a column to the table's type, and raises if a value would change.

    A plain insert would round numbers, and reject all text.
    """
    column = frame[_quoted(given.name)]
    if given.dataType != wanted.dataType and given.dataType.typeName() != "void":
        back = column.try_cast(wanted.dataType).try_cast(given.dataType)
        if not frame.where(~back.eqNullSafe(column)).isEmpty():
            raise GraphferryError(
                f"The column {given.name} has a value that {wanted.dataType.simpleString()} "
                "cannot hold exactly. To allow that, cast it in sql."
            )
    return column.cast(wanted.dataType).alias(wanted.name)


SOURCE, DESTINATION = HiveSource, HiveDestination
