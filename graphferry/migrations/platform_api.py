"""The classes that a platform extends: a source gives Arrow batches, a destination takes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import pyarrow as pa
from pydantic import model_validator

from graph_core.config.base import Name
from graph_core.errors import GraphferryError
from graphferry.migrations.syntax.section import JobSection, any_case

BATCH_ROWS, BATCH_BYTES = 32_768, 16 << 20
"""A reader ends a batch when it nears either size."""

Batches = Iterable[pa.RecordBatch]
Partition = Callable[[], Batches]
_SaveMode = Literal["Append", "Overwrite", "ErrorIfExists", "Ignore"]
SaveMode = Annotated[_SaveMode, any_case(*get_args(_SaveMode))]


class MissingError(GraphferryError):
    """The table, folder, collection or topic does not exist."""


class RetryableError(GraphferryError):
    """An error that may not recur in a moment: a lost connection, a deadlock, a busy server."""


@dataclass(frozen=True)
class Scan:
    """A source's columns, and functions that read its rows. It holds no connection to close."""

    schema: pa.Schema
    partitions: Sequence[Partition]
    """Each can be pickled, and run more than once, beside the others or on another machine."""
    is_ordered: bool = True
    """If False, one machine reads several partitions at once, and their rows interleave."""
    is_blank: bool = False
    """The files have not even a header, as after a failed export, whatever `schema` lists."""


@dataclass(frozen=True, kw_only=True)
class SparkScan(Scan):
    """A scan that only Spark itself can run, as a query."""

    schema: pa.Schema = field(default_factory=lambda: pa.schema([]))
    partitions: Sequence[Partition] = ()
    query: str
    settings: Mapping[str, str]


class Load(ABC):
    """One write to a destination. On a cluster, pickled copies of it do the writing."""

    repeat: Literal["staged", "upsert", "unsafe"] = "staged"
    """Whether a retry is safe: yes if rows are staged until the commit, or replace themselves."""
    stored = 0
    """Rows that the destination has confirmed and made visible. They stay if the load fails."""
    in_doubt: Any = 0
    """Rows that were sent and not confirmed, or None if nobody knows how many.

    Set it before each request that makes rows visible.
    """
    computed: Sequence[str] = ()
    """Columns that the store works out itself. Only verification shows that they are the same."""

    @abstractmethod
    def write(self, batches: Batches) -> Any:
        """Writes the batches, and gives a small receipt that can be pickled.

        An attempt that failed or was lost has no receipt, so `commit` leaves its rows out.
        """

    def pipe(self, source: "Source", count: Callable[[int], None]) -> list[Any] | None:
        """Takes the source's rows unread, if it can, and gives the receipts. Else `write` runs."""
        return None

    def commit(self, receipts: Sequence[Any]) -> None:  # noqa: B027
        """Makes the rows of these receipts visible, and no others."""

    def close(self) -> None:  # noqa: B027
        """Removes whatever is still staged. It runs last, whatever happened."""


class SparkLoad(Load):
    """A load that Spark itself carries out, from a DataFrame."""

    @abstractmethod
    def insert(self, frame: Any) -> None: ...

    def write(self, batches: Batches) -> Any:
        raise NotImplementedError


class QueryCommand(JobSection):
    """A statement to run before or after the migration."""

    query: Name


class PlatformConfig(JobSection):
    """The keys of a source or a destination in a job. They are validated without connecting."""

    IGNORED = frozenset({"jksfiles", "jksfilepath", "awsenv", "vaultenv"})

    NEEDS_SPARK: ClassVar[bool] = False
    READING_KEYS: ClassVar[frozenset[str]] = frozenset()
    """Keys that both classes declare and only a source uses. `a.b` is option b of the key a."""
    WRITING_KEYS: ClassVar[frozenset[str]] = frozenset()
    """Likewise, those that only a destination uses."""

    platform: str
    alias: str = ""
    """The source's name in `sql`."""

    @property
    @abstractmethod
    def location(self) -> str:
        """Names the table or folder, with no secret.

        A source and a destination that are the same place must give the same text.
        """

    def with_secrets(self) -> Self:
        """Gives a copy with the credentials that the job leaves to a secret store."""
        return self

    def commands(self, stage: Literal["pre", "post"]) -> list[Callable[[], None]]:
        """Gives the commands to run before or after the rows move."""
        return []

    def is_retryable(self, error: Exception) -> bool:
        """Tells whether another attempt may succeed after this error of the driver."""
        return isinstance(error, ConnectionError | TimeoutError)

    def explain(self, error: Exception) -> str:
        """Formats a driver's error, without the rows or statements that it may quote."""
        return str(error).strip() or type(error).__name__

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turns any error into one of ours that names this source or destination.

        Every call to a platform runs in this, so it need catch only what it can say better.
        """
        try:
            yield
        except Exception as error:
            # A source's error passes through the destination's code.
            if isinstance(error, GraphferryError) and error.names_its_place:
                raise
            is_ours = isinstance(error, GraphferryError)
            kind = GraphferryError
            if isinstance(error, RetryableError) or (not is_ours and self.is_retryable(error)):
                kind = RetryableError
            elif isinstance(error, MissingError):
                kind = MissingError
            reason = str(error) if is_ours else self.explain(error)
            told = kind(f"{self}: {reason}{'' if reason.endswith(('.', '?')) else '.'}")
            told.names_its_place = True
            raise told from error

    def __str__(self) -> str:
        return f"{self.platform} {self.location}".strip()


class QueryCommands(PlatformConfig):
    """A source or destination whose commands are statements in its own query language."""

    pre_migrate_commands: tuple[QueryCommand, ...] = ()
    pre_migrate_command: str = ""
    post_migrate_commands: tuple[QueryCommand, ...] = ()
    post_migrate_command: str = ""

    @abstractmethod
    def execute(self, command: str) -> None: ...

    def commands(self, stage: Literal["pre", "post"]) -> list[Callable[[], None]]:
        listed = [item.query for item in getattr(self, f"{stage}_migrate_commands")]
        texts = filter(None, [*listed, getattr(self, f"{stage}_migrate_command")])
        return [partial(self.execute, text) for text in texts]


class Source(PlatformConfig):
    """The keys of a place to read, and the code that reads it."""

    timeprecision: Annotated[Literal["s", "ms", "us"], any_case("s", "ms", "us")] | None = None
    """Cut timestamps to this unit, for a destination that would refuse finer ones."""

    @model_validator(mode="after")
    def _can_cut_times(self) -> Self:
        if self.timeprecision and self.NEEDS_SPARK:
            raise ValueError("timeprecision is not supported here: use date_trunc in the query")
        return self

    @property
    def has_many_tables(self) -> bool:
        """Whether it stands for tables of a database, each of which gets its own migration."""
        return False

    def for_destination(self, destination: "Destination", *, is_transformed: bool) -> Self:
        """Gives a source that also reads what only a store of its own kind can hold.

        `is_transformed` says that `sql` or `timeprecision` will work on the values.
        """
        return self

    def snapshot(self) -> AbstractContextManager[Self]:
        """Gives a source whose partitions all read one snapshot, if the store has snapshots."""
        return nullcontext(self)

    @abstractmethod
    def scan(self) -> Scan:
        """Finds the columns of all the rows, and how to read them.

        Raises MissingError if the table or folder does not exist.
        """


class Destination(PlatformConfig):
    """The keys of a place to write, and the code that writes it."""

    IS_READABLE: ClassVar[bool] = True
    IS_POSITIONAL: ClassVar[bool] = False
    """Columns whose names are not the table's are matched by position."""
    NESTS_AS_JSON: ClassVar[bool] = False
    """It has no type for a struct, and stores one as JSON."""

    @abstractmethod
    def load(self, schema: pa.Schema, *, is_distributed: bool) -> Load | None:
        """Starts a write. Gives None if the destination exists and savemode is Ignore.

        It refuses columns that cannot be stored exactly. `is_distributed` says that the tasks of a
        cluster will write; otherwise `write` runs once, here, and may keep a transaction open.
        """

    @property
    def effect(self) -> Literal["append", "replace", "upsert"]:
        """What a load does to the rows that are there."""
        return "append"

    @property
    def holds_documents(self) -> bool:
        """Whether it is a document store, where text stays a string even if it is valid JSON."""
        return False

    def check_tables(self, *, are_many: bool) -> None:
        """Raises ValueError unless it suits a source of many tables, or of one."""
        if are_many:
            raise ValueError(
                f"{self.platform} takes one table at a time. Give the source a table, or write to "
                "an SQL database or a folder"
            )

    def for_table(self, name: str) -> Self:
        """Gives the place for one of many tables."""
        raise NotImplementedError

    def read_back(self) -> Scan:
        """Scans all that is stored, in the columns that were written, for verification.

        Raises MissingError if the destination does not exist.
        """
        raise NotImplementedError

    def paired(self, source: Source) -> tuple[Source, "Destination"]:
        """Lets a source and a destination of one platform pass rows in a format of their own.

        It is called only for a migration with no SQL, mappings or timeprecision.
        """
        return source, self

    def overlaps(self, source: Source) -> bool:
        """Tells whether writing here changes what the source reads.

        If so, all rows are read before the first is written. Raises if the source would be lost.
        """
        return (source.platform, source.location) == (self.platform, self.location)
