"""The source's settings."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from graph_core.config.base import Jobs, Name
from graph_core.dialects.any_api.reading import Reading
from graph_core.dialects.endpoint import Endpoint
from graph_core.model.values import timestamp

_FAROS_V2_PAGE_SIZE, _OTHER_PAGE_SIZE = 2000, 1000
_AS_LIST = BeforeValidator(lambda v: v.replace(",", " ").split() if isinstance(v, str) else v)
FieldNames = Annotated[list[Name], _AS_LIST, Field(min_length=1)]


class SourceConfig(Endpoint):
    """Which graph to read, and which of its models and rows."""

    model_config = ConfigDict(title="Source")

    query: str | None = Field(None, json_schema_extra={"multiline": True})
    """A query on one model. Without one, every model is read."""
    variables: dict[str, Any] = Field(default={}, repr=False)
    """For `graphql`: the values of the query's variables."""
    model_keys: dict[Name, FieldNames] = Field(default={})
    """For `graphql`: the fields that identify a type's rows, as in `{"Country": ["code"]}`."""
    check_total_count: bool = True
    """For `graphql`: fail if a list has fewer rows than its `totalCount`, or a null for a row."""
    models_filter: list[Name] = Field(default=[])
    """Read only these models."""
    exclude_models: list[Name] = Field(default=[])
    """Do not read these models."""
    subset: str | None = Field(None, json_schema_extra={"multiline": True})
    """Read only the rows that this YAML chooses, as in `vcs_Repository: {name: {_eq: api}}`, and
    all that they refer to."""
    subset_referrers: bool = False
    """Also read the rows that refer to the chosen ones."""
    subset_now: Annotated[datetime, BeforeValidator(timestamp)] | None = None
    """The time that `now` stands for in the subset, in ISO 8601. By default, the run's start."""
    subset_name: Name = Field("subset", json_schema_extra={"airbyte_hidden": True})
    """What errors call the subset, such as the name of its file."""
    more_subsets: dict[Name, str] = Field(default={}, json_schema_extra={"airbyte_hidden": True})
    """Further subsets to merge with `subset`, each under its name."""
    result_model: Literal["Nested", "Flat"] = "Nested"
    """Flat gives `{"vcs_User": ROW}`; Nested follows the query, as in `{"vcs_User": [ROW]}`."""
    grouped_models: dict[Name, list[Name]] = Field({}, json_schema_extra={"airbyte_hidden": True})
    """Set by the runner: the models whose Flat records may hold a list of rows, each with the
    computed fields that need not be read."""
    page_size: int = Field(0, ge=0, le=100_000)
    """Rows in one request. 0 means the default: 2,000 for Faros V2 and local graphs, else 1,000."""
    bucket_id: int = Field(1, ge=1, title="Bucket ID")
    """Read the models of this bucket."""
    bucket_total: int = Field(1, ge=1)
    """The number of buckets that the models are split into."""
    jobs: Jobs = 4
    """The most requests in flight."""
    lookback_seconds: int = Field(300, ge=0, le=10**9)
    """How long before the last run's start an incremental run looks for changes."""
    cursor_field: Name | None = None
    """In plain Hasura tables, or in the rows of a `graphql` query with `$since`, the timestamp
    of a row's last change. Without it, every run reads all rows."""
    trust_role: bool = False
    """Take what a Hasura role shows for all that there is, so that a mirror deletes the rest."""
    backfill: bool = False
    """Read everything, and leave the state as it was."""
    compress_state: bool = True
    """Emit state as gzip in base64."""
    adapt_v1_query: bool = Field(False, title="Adapt V1 query")
    """Run a V1 query on a V2 graph."""
    legacy_v1_schema: str | None = Field(
        None, title="Legacy V1 schema", repr=False, json_schema_extra={"airbyte_secret": True}
    )
    """The V1 schema for `adapt_v1_query`, as gzip in base64."""
    debug: bool = False
    """Log more."""

    @property
    def rows_per_page(self) -> int:
        is_faros_v2 = (self.edition, self.graphql_api) == ("cloud", "v2")
        return self.page_size or (_FAROS_V2_PAGE_SIZE if is_faros_v2 else _OTHER_PAGE_SIZE)

    def _cursor_field(self) -> str | None:
        return self.cursor_field

    def _reading(self) -> Reading:
        chosen = self.query, self.variables, self.model_keys, self.cursor_field
        return Reading(*chosen, self.check_total_count, self.jobs)

    @model_validator(mode="after")
    def _fits_the_api(self) -> Self:
        if not self.graphql_url and (self.variables or self.model_keys):
            raise ValueError(
                "variables and model_keys are for a graphql+ address. Elsewhere, give each "
                "variable a default in the query"
            )
        if self.graphql_url and self.subset is not None:
            raise ValueError("a graphql+ API has no standard filter for a subset. Use --query")
        if self.graphql_url and not self.query and (self.variables or self.cursor_field):
            raise ValueError("with a graphql+ API, variables and cursor_field need a --query")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.bucket_id > self.bucket_total:
            raise ValueError(
                f"bucket_id {self.bucket_id} is above bucket_total {self.bucket_total}"
            )
        if self.query is not None and not self.query.strip():
            raise ValueError("query is empty. Leave it out to read every model")
        if self.query and self.bucket_total > 1:
            raise ValueError("buckets split the models, so they cannot be used with a query")
        if self.subset is not None and (self.query or self.bucket_total > 1):
            raise ValueError("a subset spans models, so it cannot be used with a query or buckets")
        if self.subset is None and self.subset_referrers:
            raise ValueError("subset_referrers (--with-referrers) needs a subset (--subset)")
        if self.subset is None and self.more_subsets:
            raise ValueError("more_subsets needs a subset (--subset)")
        if self.adapt_v1_query and not (self.query and self.legacy_v1_schema):
            raise ValueError("adapt_v1_query needs both query and legacy_v1_schema")
        if self.adapt_v1_query and self.graphql_api != "v2":
            raise ValueError("adapt_v1_query is for V2 graphs. A V1 graph runs the query as it is")
        return self
