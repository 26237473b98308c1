"""The destination's settings."""

from collections import defaultdict
from typing import Annotated, Any, Literal, Self

import regex
from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator
from pydantic.json_schema import SkipJsonSchema

from destination_graph.regex_limits import compiled
from graph_core import exact_json
from graph_core.airbyte.messages import OPERATIONS
from graph_core.config.base import Config, Jobs, Name, Secret
from graph_core.dialects.endpoint import LOCK_EXPIRATION, Endpoint
from graph_core.dialects.interface import Graph
from graph_core.model.schema import Schema

MASK_KEY_VARIABLE = "GRAPHFERRY_MASK_KEY"
_SHORTEST_MASK_KEY = 16
_V1_PAGE_SIZE = 1000


def _object_or_its_text(given: Any) -> Any:
    """Parses an object given as JSON text, even if quoted once more, as in Faros's guide."""
    for _ in range(2):
        if isinstance(given, str):
            try:
                given = exact_json.decode(given.strip() or "{}")
            except ValueError as error:
                raise ValueError(f"expected a JSON object ({error})") from None
    return given


def _compiles(pattern: str) -> str:
    try:
        compiled(pattern)
    except regex.error as error:
        raise ValueError(f"not a regular expression that can be used: {error}") from None
    return pattern


_AS_TEXT = (BeforeValidator(_object_or_its_text), WithJsonSchema({"type": "string"}))
OriginMap = Annotated[dict[Name, Name], *_AS_TEXT]
FieldsMap = Annotated[dict[Name, list[Name]], *_AS_TEXT]
_NO_EFFECT = "Accepted for Faros's configs. It has no effect."


def _fields_by_model(given: dict[str, list[str]], schema: Schema) -> defaultdict[str, set[str]]:
    """Lists a setting's fields by model.

    A rule on `M__Upsert` is a rule on `M`. One on `M` holds for the tables that inherit it.
    """
    by_model = defaultdict[str, set[str]](set)
    for name, fields in given.items():
        model, _, operation = name.rpartition("__")
        by_model[model if operation in OPERATIONS else name].update(fields)
    for child in schema.models.values():
        for name in by_model.keys() & child.inherits:
            by_model[child.name] |= by_model[name]
    return by_model


class Edition(Endpoint, title="Graph"):
    """The graph to write to, and the size of its batches."""

    cloud_graphql_upsert_batch_size: int = Field(2000, ge=0, le=100_000, title="Batch size")
    """The most rows in one request. 0 sends them one at a time."""
    community_graphql_batch_size: int = Field(1000, ge=0, le=100_000, title="Hasura batch size")
    """The most rows in one request to Hasura (`community`)."""
    cloud_graphql_batch_size: int = Field(100, ge=0, description=_NO_EFFECT)
    expiration: Name = LOCK_EXPIRATION
    """V1: how long a revision stays locked after its writer has gone silent."""
    upload_sync_logs: bool = Field(False, description=_NO_EFFECT)
    segment_user_id: str | None = Field(None, title="Segment user ID", description=_NO_EFFECT)
    segment_test_host: str | None = Field(None, description=_NO_EFFECT)

    @property
    def lock_expiration(self) -> str:
        return self.expiration

    @property
    def batch_size(self) -> int:
        if self.edition != "cloud":
            return self.community_graphql_batch_size or 1
        size = self.cloud_graphql_upsert_batch_size or 1
        # V1 is written in uploads, so there this sizes only the pages that are read.
        return min(size, _V1_PAGE_SIZE) if self.graphql_api == "v1" else size


class ModelChanges(Config, title="Changes"):
    """What the runner has found out about a model of which a mirror gets only the changed rows."""

    rows: int
    """How many rows the source has."""
    changed: list[str] | None
    """The destination's ids of the rows that may come again. Null if they are too many to list."""
    stale: list[str]
    """Its ids of the rows that the source lacks."""


class DestinationConfig(Config, title="Destination"):
    """Where to write records, and how to transform, mask and prune them."""

    edition_configs: Edition = Field(title="Graph")
    """The graph to write to."""
    origin: Name | None = None
    """The connection's origin. By default, the part of the stream names before the first `__`."""
    accept_input_records_origin: bool = True
    """Keep the origin that a record has. If false, every row gets the connection's."""
    replace_origin_map: OriginMap = Field(default_factory=dict)
    """Origins to replace, as in `{"old": "new"}`."""
    jsonata_expression: str | None = Field(
        None, title="JSONata expression", json_schema_extra={"multiline": True}
    )
    """Turns each Airbyte record into rows or operations."""
    jsonata_mode: Literal["FALLBACK", "OVERRIDE"] = Field("FALLBACK", title="JSONata mode")
    """OVERRIDE applies the expression to every stream, FALLBACK to all but the graph stream."""
    jsonata_destination_models: list[Name] = Field(default=[], title="JSONata destination models")
    """Under an expression, the models that an overwrite or a mirror may prune. `*` means all."""
    jsonata_timeout_seconds: float = Field(5, gt=0, le=3600, title="JSONata timeout seconds")
    """The longest that the expression may take over one record."""
    exclude_fields_map: FieldsMap = Field(default_factory=dict)
    """Fields to leave out, as in `{"vcs_User": ["email"]}`."""
    redact_fields_map: FieldsMap = Field(default_factory=dict)
    """Fields in whose text personal data is replaced, as in `{"tms_Task": ["description"]}`."""
    redact_custom_regex: list[Annotated[Name, AfterValidator(_compiles)]] = Field(default=[])
    """More patterns to redact, whatever their letter case."""
    redact_custom_replace: str | None = None
    """The text that replaces whatever is redacted."""
    mask: str | None = Field(None, json_schema_extra={"multiline": True})
    """YAML that gives fields their masks, as in `vcs_User: {uid: hash, email: email}`."""
    mask_key: Secret | None = None
    """The secret behind the mask, of 16 characters or more. With the same key, a value always gets
    the same mask."""
    mask_strict: bool = False
    """Refuse a value in any text or JSON field that the mask does not list."""
    mask_name: Name = Field("mask", json_schema_extra={"airbyte_hidden": True})
    """What errors call the mask, such as the name of its file."""
    more_masks: dict[Name, str] = Field(default={}, json_schema_extra={"airbyte_hidden": True})
    """Further masks to merge with `mask`, each under its name."""
    mask_paths_found: list[str] = Field(default=[], json_schema_extra={"airbyte_hidden": True})
    """Set by the runner: the paths of the mask that it has found in the source."""
    mutation: str | None = Field(None, json_schema_extra={"multiline": True})
    """For `graphql`: the mutation that takes a row or a list of rows, or one for each model."""
    mutation_batch_size: int | None = Field(None, ge=1, le=100_000)
    """The most rows for a mutation that takes a list. 100 by default."""
    idempotent: bool = False
    """The mutation is safe to repeat, so a row that may have been written is sent again."""
    journal_file: Name | None = None
    """Unless `idempotent`, a file that lists the rows that were sent, so that none goes twice."""
    unknown: Literal["stop", "resend", "skip"] = "stop"
    """What to do with the rows that an earlier run may or may not have written."""
    source_models: dict[str, Any] = Field(default={}, json_schema_extra={"airbyte_hidden": True})
    """Set by the runner: the source's models, for a mutation's masks and order."""
    mutation_model: Name | None = Field(None, json_schema_extra={"airbyte_hidden": True})
    """Set by the runner: the model that the only mutation is for."""
    unknown_fields: Literal["fail", "drop"] = "fail"
    """What to do with a value in a field that the graph lacks."""
    invalid_record_strategy: Literal["FAIL", "SKIP"] = "FAIL"
    """SKIP saves each bad row to the rejects file, goes on, and exits with 3."""
    rejects_file: Name | None = None
    """Where SKIP adds the bad rows. By default, a new `rejects-*.jsonl` in the working folder."""
    mirror: bool = False
    """After a complete read, delete every other row of the models that were read."""
    mirror_changes: SkipJsonSchema[dict[str, ModelChanges]] = Field(default={})
    """Set by the runner, for a mirror with state."""
    keep_origins: list[Name] = Field(default=[])
    """The origins of the destination's own rows. A mirror neither deletes nor clears them."""
    max_delete: int | None = Field(None, ge=0)
    """The most rows that a mirror (default: 10%, or 100) or a deletion record (1) may remove."""
    fire_triggers: bool = False
    """Let Hasura's event triggers, and its database's triggers, fire for the rows that change."""
    dry_run: bool = False
    """Convert and check every record, but write nothing and confirm no state."""
    log_records: bool = True
    """In a dry run, emit the converted records."""
    jobs: Jobs = 4
    """The most requests in flight. A mutation gets 1 unless this is set."""
    reset_page_size: int = Field(500, ge=1, le=10_000)
    """The most rows that an overwrite or a mirror deletes in one request."""
    fail_on_source_error: bool = True
    """Fail at the end if the source reported an error or was cut short."""
    skip_source_success_check: bool = False
    """Let a source that never reports success trigger an overwrite's deletions."""
    keep_alive: bool = Field(True, description=_NO_EFFECT)
    faros_source_id: str | None = Field(None, title="Faros source ID", description=_NO_EFFECT)
    source_specific_configs: dict[str, Any] = Field(default={}, description=_NO_EFFECT)

    def open(self) -> Graph:
        """Returns the graph to write to, without making a request."""
        edition = self.edition_configs
        return edition.open(
            rows_per_request=edition.batch_size, jobs=self.jobs, fire_triggers=self.fire_triggers
        )

    def excluded_fields(self, schema: Schema) -> defaultdict[str, set[str]]:
        return _fields_by_model(self.exclude_fields_map, schema)

    def redacted_fields(self, schema: Schema) -> defaultdict[str, set[str]]:
        return _fields_by_model(self.redact_fields_map, schema)

    @property
    def hides_values(self) -> bool:
        return bool(self.redact_fields_map or self.exclude_fields_map or self.mask)

    @model_validator(mode="after")
    def _mutation_fits(self) -> Self:
        if self.mutation is None:
            if self.idempotent or self.journal_file or self.unknown != "stop":
                raise ValueError(
                    "idempotent, unknown and journal_file need a mutation (--mutation)"
                )
        elif not self.edition_configs.graphql_url:
            raise ValueError("a mutation (--mutation) is for an address that starts with graphql+")
        elif self.mirror:
            raise ValueError("a mutation cannot mirror (--mirror), since it removes no rows")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.keep_origins and not (self.mirror or self.mask):
            raise ValueError("keep_origins (--keep-origin) has no use without mirror (--mirror)")
        if self.mask is None and (self.mask_strict or self.mask_key or self.more_masks):
            raise ValueError("mask_strict and mask_key would mask nothing: give a mask (--mask)")
        if self.mask is not None and not self.mask_key:
            raise ValueError(
                f"a mask needs a secret key. Set {MASK_KEY_VARIABLE} (or mask_key) to a long "
                "random text, and keep it for later runs"
            )
        if self.mask_key and len(self.mask_key.get_secret_value()) < _SHORTEST_MASK_KEY:
            raise ValueError(
                f"the mask's key has under {_SHORTEST_MASK_KEY} characters, so masked values could "
                f"be guessed. Set {MASK_KEY_VARIABLE} (or mask_key) to what `openssl rand -hex 32` "
                "prints, and keep it for later runs"
            )
        is_customised = self.redact_custom_regex or self.redact_custom_replace
        if is_customised and not (self.redact_fields_map or self.mask):
            raise ValueError(
                "redact_custom_* would redact nothing: name fields in redact_fields_map"
            )
        return self
