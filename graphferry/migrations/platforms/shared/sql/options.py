"""`jdbcoptions`: the options of Spark's JDBC connector."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from graph_core.errors import GraphferryError
from graphferry.migrations.platforms.shared.sql.names import column_types
from graphferry.migrations.syntax.section import Options, Positive

Partitions = Annotated[int, Field(ge=1, le=10_000)]

TUNING = frozenset(
    """applicationname appname cacheprepstmts characterencoding charset connecttimeout
    defaultrowfetchsize driver log logintimeout logging_level preparethreshold prepstmtcachesize
    prepstmtcachesqllimit rewritebatchedinserts rewritebatchedstatements sockettimeout stringtype
    tcpkeepalive tmode type usecursorfetch usentlmv2 useserverprepstmts useunicode autoreconnect
    allowmultiqueries allowpublickeyretrieval sendstringparametersasunicode""".split()  # noqa: SIM905
)
"""JDBC settings that are ignored, here and in a URL, since they affect no row."""
_INSTEAD = {
    "cascadetruncate": "it would empty other tables. Do that in a pre_migrate_command",
    "customschema": "cast the columns in sql, or in a query in table",
    "dbtable": "give table, beside jdbcoptions",
    "query": "give table as (select …) x",
    "url": "give url beside jdbcoptions",
    "user": "give login, beside jdbcoptions",
    "password": "give password beside jdbcoptions",
} | dict.fromkeys(("ssl", "sslmode", "usessl", "encrypt", "sslrootcert"), "give sslenabled")


class JdbcOptions(Options):
    """The options of Spark's JDBC connector.

    As in Spark, the letter case of a key does not matter.
    """

    IGNORED = TUNING | {"isolationlevel", "pushdownpredicate", "pushdownaggregate", "pushdownlimit"}

    fetchsize: Annotated[int, Field(ge=0)] = 0
    """The most rows to fetch at once."""
    batchsize: Positive = 1000
    """The most rows in one INSERT."""
    truncate: bool = False
    """Has no effect, since Overwrite always keeps the table's definition."""
    sessioninitstatement: str = ""
    """A statement to run first on each connection."""
    querytimeout: Annotated[int, Field(ge=0, le=2_000_000)] = 0
    """Seconds to wait for a statement."""
    createtablecolumntypes: str = ""
    """Types for some columns of a new table, as in `name varchar(20), price decimal(9, 2)`."""
    createtableoptions: str = ""
    """Text to add at the end of CREATE TABLE."""
    partitioncolumn: str = ""
    """The same as the source's `primarykey`."""
    lowerbound: str = ""
    """The same as the source's `lowerBound`."""
    upperbound: str = ""
    """The same as the source's `upperBound`."""
    numpartitions: Partitions | None = None
    """The same as the source's `numPartitions`."""

    @property
    def chosen_types(self) -> dict[str, str]:
        try:
            return column_types(self.createtablecolumntypes)
        except ValueError as error:
            raise GraphferryError(f"createTableColumnTypes: {error}.") from None

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key, value in given.items():
            if key.lower() in _INSTEAD and str(value).lower() != "false":
                raise ValueError(f"{key} is not supported: {_INSTEAD[key.lower()]}")
        return {k.lower(): value for k, value in given.items() if k.lower() not in _INSTEAD}
