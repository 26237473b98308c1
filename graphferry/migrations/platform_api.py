"""What a platform offers: a source that gives Arrow batches, and a destination that takes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

import pyarrow as pa
from pydantic import model_validator

from graph_core.config.base import Name
from graph_core.errors import GraphferryError
from graphferry.migrations.syntax.section import JobSection, any_case

BATCH_ROWS, BATCH_BYTES = 32_768, 16 << 20
"""A reader ends a batch at about either."""

Batches = Iterable[pa.RecordBatch]
Partition = Callable[[], Batches]
SaveMode = Annotated[
    Literal["Append", "Overwrite", "ErrorIfExists", "Ignore"],
    any_case("Append", "Overwrite", "ErrorIfExists", "Ignore"),
]


class MissingError(GraphferryError):
    """The table, folder, collection or topic does not exist."""


class RetryableError(GraphferryError):
    """The same attempt may work in a moment: a lost connection, a deadlock, a busy server."""


@dataclass(frozen=True)
class Scan:
    """Rows that are yet to be read. It holds no connection, and so needs no closing."""

    schema: pa.Schema
    partitions: Sequence[Partition]
    """Each can be pickled, and run more than once, beside the others or on another machine."""
    is_ordered: bool = True
    """If not, one machine reads several partitions at once, and their rows mingle."""
    is_blank: bool = False
    """The files show not even a column, as after a failed export, whatever `schema` lists."""


@dataclass(frozen=True, kw_only=True)
class SparkScan(Scan):
    """Rows that only Spark itself can read."""

    schema: pa.Schema = field(default_factory=lambda: pa.schema([]))
    partitions: Sequence[Partition] = ()
    query: str
    settings: Mapping[str, str]


class Load(ABC):
    """One write to a destination. If it is spread, pickled copies of it do the writing."""

    repeat: Literal["staged", "upsert", "unsafe"] = "staged"
    """What makes a second attempt harmless: rows show only on commit, or replace themselves."""
    stored = 0
    """Rows that the destination has confirmed and shows. They stay if the load fails."""
    in_doubt: Any = 0
    """Rows that were sent and not confirmed, or None if nobody knows how many.

    Set it before each request that makes rows show.
    """
    computed: Sequence[str] = ()
    """Columns that the store works out itself. Only verification shows that they are the same."""

    @abstractmethod
    def write(self, batches: Batches) -> Any:
        """Gives a small receipt that can be pickled. A failed or lost attempt has none."""

    def commit(self, receipts: Sequence[Any]) -> None:  # noqa: B027
        """Makes the rows of these receipts show, and no others."""

    def close(self) -> None:  # noqa: B027
        """Removes whatever is still staged. It runs last, whatever happened."""


class SparkLoad(Load):
    """A write that Spark itself does."""

    @abstractmethod
    def insert(self, frame: Any) -> None: ...

    def write(self, batches: Batches) -> Any:
        raise NotImplementedError


class Query(JobSection):
    query: Name


class PlatformConfig(JobSection):
    """Its keys are checked without connecting."""

    IGNORED = frozenset({"jksfiles", "jksfilepath", "awsenv", "vaultenv"})

    NEEDS_SPARK: ClassVar[bool] = False
    READING_KEYS: ClassVar[frozenset[str]] = frozenset()
    """Keys that both ends declare and only a source uses. `a.b` is the option b of the key a."""
    WRITING_KEYS: ClassVar[frozenset[str]] = frozenset()
    """Likewise, those that only a destination uses."""

    platform: str
    alias: str = ""
    """The source's name in `sql`."""

    @property
    @abstractmethod
    def location(self) -> str:
        """Names the place, with no secret. A source and a destination that are one agree on it."""

    def with_secrets(self) -> Self:
        """A copy that holds the credentials which the job leaves to a secret store."""
        return self

    def commands(self, stage: Literal["pre", "post"]) -> list[Callable[[], None]]:
        return []

    def is_retryable(self, error: Exception) -> bool:
        return isinstance(error, ConnectionError | TimeoutError)

    def explain(self, error: Exception) -> str:
        """A driver's error as a sentence, without the rows or statements that it may quote."""
        return str(error).strip() or type(error).__name__

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Every call to a platform runs in this, so it need catch only what it can say better."""
        try:
            yield
        except Exception as error:
            # A source's error passes through the destination's code.
            if isinstance(error, GraphferryError) and error.is_placed:
                raise
            is_ours = isinstance(error, GraphferryError)
            kind = GraphferryError
            if isinstance(error, RetryableError) or (not is_ours and self.is_retryable(error)):
                kind = RetryableError
            elif isinstance(error, MissingError):
                kind = MissingError
            reason = str(error) if is_ours else self.explain(error)
            told = kind(f"{self}: {reason}{'' if reason.endswith(('.', '?')) else '.'}")
            told.is_placed = True
            raise told from error

    def __str__(self) -> str:
        return f"{self.platform} {self.location}".strip()


class QueryCommands(PlatformConfig):
    """An end whose commands are text in its own language."""

    pre_migrate_commands: tuple[Query, ...] = ()
    pre_migrate_command: str = ""
    post_migrate_commands: tuple[Query, ...] = ()
    post_migrate_command: str = ""

    @abstractmethod
    def execute(self, command: str) -> None: ...

    def commands(self, stage: Literal["pre", "post"]) -> list[Callable[[], None]]:
        listed = [item.query for item in getattr(self, f"{stage}_migrate_commands")]
        texts = filter(None, [*listed, getattr(self, f"{stage}_migrate_command")])
        return [partial(self.execute, text) for text in texts]


class Source(PlatformConfig):
    timeprecision: Annotated[Literal["s", "ms", "us"], any_case("s", "ms", "us")] | None = None
    """Cut timestamps to this unit, for a destination that would refuse finer ones."""

    @model_validator(mode="after")
    def _can_cut_times(self) -> Self:
        if self.timeprecision and self.NEEDS_SPARK:
            raise ValueError("timeprecision is not supported here: use date_trunc in the query")
        return self

    def for_destination(self, destination: "Destination", *, is_transformed: bool) -> Self:
        """Gives a source that also reads what only a store of its own kind can hold.

        `is_transformed` says that `sql` or `timeprecision` will work on the values.
        """
        return self

    def snapshot(self) -> AbstractContextManager[Self]:
        """Gives a source whose partitions all see one moment, where the store can arrange that."""
        return nullcontext(self)

    @abstractmethod
    def scan(self) -> Scan:
        """Finds the columns, of all the rows. Raises MissingError if the place does not exist."""


class Destination(PlatformConfig):
    IS_READABLE: ClassVar[bool] = True
    IS_POSITIONAL: ClassVar[bool] = False
    """Columns whose names are not the table's are matched by position."""
    NESTS_AS_JSON: ClassVar[bool] = False
    """It has no type for a struct, and stores one as JSON."""

    @abstractmethod
    def load(self, schema: pa.Schema, *, is_spread: bool) -> Load | None:
        """Refuses columns that cannot be stored exactly. None means that savemode Ignore applies.

        Unless the load is spread, its `write` runs once, here, and may keep a transaction open.
        """

    @property
    def effect(self) -> Literal["append", "replace", "upsert"]:
        """What a load does to the rows that are there."""
        return "append"

    @property
    def holds_documents(self) -> bool:
        """If so, text is a string there, even if it spells JSON."""
        return False

    def read_back(self) -> Scan:
        """All that is stored, in the columns that were written. Raises MissingError if nothing."""
        raise NotImplementedError

    def paired(self, source: Source) -> tuple[Source, "Destination"]:
        """With no SQL or mappings, two ends of a kind can pass rows in a form of their own."""
        return source, self

    def disturbs(self, source: Source) -> bool:
        """If so, all rows are read before the first is written. Raises if it would be lost."""
        return (source.platform, source.location) == (self.platform, self.location)
