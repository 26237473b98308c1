"""The keys of a job and of its migrations, in DataPull's format."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, PlainValidator, model_validator

from graph_core import secrets
from graph_core.config.base import Name
from graph_core.errors import ConfigError
from graphferry.migrations import platforms
from graphferry.migrations.included_file import IncludedFile
from graphferry.migrations.job.cluster import Cluster
from graphferry.migrations.platform_api import Destination, PlatformConfig, Source
from graphferry.migrations.reports.model import MigrationResult, Status
from graphferry.migrations.syntax.section import JobSection, Names, Positive, Settings


def _platform_config(role: platforms.Role, given: Any) -> Any:
    if not isinstance(given, dict) or not isinstance(given.get("platform"), str):
        raise ValueError("expected an object with a platform")
    name = given["platform"].lower()
    misplaced = {key.lower() for key in platforms.misplaced_keys(name, role)}
    if key := next((key for key in _set_keys(given) if key.lower() in misplaced), None):
        other = "destination" if role == "source" else "source"
        raise ValueError(
            f"{key} belongs in the {other}, and would do nothing in a {role}. Move it or remove it"
        )
    return platforms.config_class(name, role).model_validate(given | {"platform": name})


def _set_keys(given: dict[str, Any]) -> Iterator[str]:
    """Gives the keys that have a value, and as `a.b` the options within them."""
    for key, value in given.items():
        if value not in JobSection.UNSET:
            yield key
        if isinstance(value, dict):
            yield from (f"{key}.{option}" for option in _set_keys(value))


def _mapping(given: Any) -> Any:
    return {"source": given} if isinstance(given, str) else given


AnySource = Annotated[Source, PlainValidator(partial(_platform_config, "source"))]
AnyDestination = Annotated[Destination, PlainValidator(partial(_platform_config, "destination"))]


class Sql(JobSection):
    """The query that turns the sources' rows into the destination's."""

    query: str = ""
    """Spark SQL over the sources' aliases."""
    inputfile: IncludedFile | None = None
    """A file with the query. It wins over `query`."""

    @model_validator(mode="after")
    def _has_a_query(self) -> Self:
        if not (self.query.strip() or self.inputfile):
            raise ValueError("give query or inputfile")
        if not self.inputfile:
            from graphferry.migrations.job.query_text import Query  # Slow, so only for SQL.

            Query(self.query).check()
        return self

    def text(self) -> str:
        return self.inputfile.read() if self.inputfile else self.query


class Mapping(JobSection):
    """A column to write, and its name in the destination."""

    source: Name
    """A column of the source, or of the query's result."""
    destination: str = ""
    """Its new name."""


class Migration(JobSection):
    """One move of rows, from one or more sources to a destination."""

    source: AnySource | None = None
    sources: tuple[AnySource, ...] = ()
    destination: AnyDestination
    sql: Sql | None = None
    mappings: tuple[Annotated[Mapping, BeforeValidator(_mapping)], ...] = ()
    """The only columns to write, in this order."""
    properties: Settings = Field(default_factory=dict)
    """Spark settings for `sql`."""

    @property
    def all_sources(self) -> tuple[Source, ...]:
        return (*self.sources, self.source) if self.source else self.sources

    @property
    def configs(self) -> tuple[PlatformConfig, ...]:
        """Its sources and its destination."""
        return (*self.all_sources, self.destination)

    @property
    def has_many_tables(self) -> bool:
        return any(source.has_many_tables for source in self.all_sources)

    @property
    def has_cursor(self) -> bool:
        return any(getattr(source, "cursor", "") for source in self.all_sources)

    def result(self, status: Status = "waiting") -> MigrationResult:
        """Makes its entry in the report."""
        sources = [secrets.scrub(str(source)) for source in self.all_sources]
        destination = secrets.scrub(str(self.destination))
        return MigrationResult(status=status, sources=sources, destination=destination)

    @model_validator(mode="after")
    def _every_source_is_used(self) -> Self:
        aliases = [source.alias.lower() for source in self.all_sources]
        if not aliases:
            raise ValueError("source or sources is required")
        if not self.sql and len(aliases) > 1:
            raise ValueError("several sources need sql, to join them or to put them in a UNION ALL")
        if self.sql and not all(aliases):
            raise ValueError("with sql, each source needs an alias, which is its name in the query")
        if repeated := [alias for alias, count in Counter(aliases).items() if count > 1]:
            raise ValueError(f"two sources have the alias {repeated[0]}")
        if self.has_many_tables and (self.sql or self.mappings):
            raise ValueError("sql and mappings work on single tables, so table is required")
        if self.has_cursor and self.sql:
            raise ValueError(
                "with cursor, sql would see only the changed rows, so its sums and joins would be "
                "wrong. Put the query in the source's table"
            )
        if self.has_cursor and getattr(self.destination, "savemode", "") != "Upsert":
            raise ValueError(
                "cursor needs an SQL destination with savemode Upsert. An append would double the "
                "rows that change, and Overwrite would lose those that do not"
            )
        self.destination.check_tables(are_many=self.has_many_tables)
        return self


class Job(JobSection):
    """A list of migrations, with how to run them and who gets the report."""

    model_config = ConfigDict(title="Migration job")
    IGNORED = frozenset(
        {"$schema", "reportcounts", "precisecounts", "sparkjarfile", "authenticated_user"}
    )

    migrations: tuple[Migration, ...]
    parallelmigrations: bool = False
    """Run the migrations at once, and not in order."""
    migration_failure_threshold: Positive = 10_000
    """After this many failures, the migrations that have not started are skipped."""
    no_of_retries: Annotated[int, Field(ge=0, le=100)] = 2
    """Further attempts after a retryable error, where repeating cannot duplicate a row."""
    verifymigration: bool = False
    """Read each destination back, and fail unless it holds what was written."""
    useremailaddress: Names = ()
    """Who gets the report."""
    failureemailaddress: Names = ()
    """Who also gets it if the job fails, or ends outside its time limits."""
    minexecutiontime: Annotated[float, Field(ge=0)] | None = None
    """Minutes. A shorter run gets a note in the report, which `failureemailaddress` gets too."""
    maxexecutiontime: Annotated[float, Field(ge=0)] | None = None
    """Minutes. Likewise for a longer run."""
    cluster: Cluster = Cluster()

    def check_engine(self, name: str) -> None:
        """Raises ConfigError if a platform of the job cannot run on this engine."""
        unfit = [c.platform for each in self.migrations for c in each.configs if c.NEEDS_SPARK]
        if name == "local" and unfit:
            raise ConfigError(f"The platform {unfit[0]} needs --engine spark or --engine emr.")
        if name != "local" and any(each.has_many_tables for each in self.migrations):
            raise ConfigError(
                "Many tables are written in one transaction, which a cluster cannot share. Use "
                "--engine local, or give each table its own migration."
            )

    @model_validator(mode="before")
    @classmethod
    def _with_default_recipients(cls, given: Any) -> Any:
        """As in DataPull, an `Email` with no `to` goes to those who get the report."""

        def addressed(migration: Any) -> Any:
            match migration:
                case {"destination": {"platform": str(name)} as config} if name.lower() == "email":
                    to = config.get("to") or given["useremailaddress"]
                    return migration | {"destination": config | {"to": to}}
            return migration

        match given:
            case {"migrations": list(migrations), "useremailaddress": _}:
                return given | {"migrations": list(map(addressed, migrations))}
        return given

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if not self.migrations:
            raise ValueError("migrations is empty")
        unreadable = [m.destination for m in self.migrations if not m.destination.IS_READABLE]
        if self.verifymigration and unreadable:
            raise ValueError(f"verifymigration cannot read {unreadable[0].platform} back")
        return self
