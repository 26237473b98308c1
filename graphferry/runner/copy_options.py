"""The options of a copy and a diff. Each has one name in Python, as a flag and in the service."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator
from pydantic.json_schema import SkipJsonSchema

from graph_core import exact_json
from graph_core.config.base import DESCRIBED, MAX_JOBS, Config, Secret
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graphferry.calls import local_path
from graphferry.errors import OptionError

_UNITS = {"ms": 0.001, "min": 60, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_PART = rf"({_NUMBER}) ?({'|'.join(_UNITS)}) ?"
_ONE_OR_MANY = BeforeValidator(lambda given: [given] if isinstance(given, str | Path) else given)
Texts = Annotated[tuple[str, ...], _ONE_OR_MANY]
File = Annotated[Path, AfterValidator(local_path)]
Files = Annotated[tuple[File, ...], _ONE_OR_MANY]
ConnectorConfig = JsonObject | SkipJsonSchema[Callable[[], JsonObject]]
"""A function is called once the run has begun, so that its failure goes into the run's report."""


def _json_object(given: str | JsonObject) -> JsonObject:
    with suppress(ValueError):
        if type(value := exact_json.decode(given) if isinstance(given, str) else given) is dict:
            return value
    raise ValueError("""expected a JSON object, in single quotes, as in '{"owner": "acme"}'""")


def seconds_in(given: object) -> float:
    """Reads a length of time: a text such as `30s` or `1h30m`, seconds, or a timedelta."""
    text = f"{given.total_seconds():f}" if isinstance(given, timedelta) else str(given).strip()
    text += "s" * bool(re.fullmatch(_NUMBER, text))
    parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART})+", text) else []
    if not 0 < (seconds := sum(float(count) * _UNITS[unit] for count, unit in parts)) < 1e9:
        raise ValueError("expected a length of time above zero, such as 30s, 10m, 1h30m or 1d")
    return seconds


Seconds = Annotated[
    float, BeforeValidator(seconds_in), WithJsonSchema({"type": ["string", "number"]})
]


class DiffOptions(Config):
    """Which rows a copy writes, and how. A diff takes them to know what it should find."""

    model_config = DESCRIBED

    models: Texts = ()
    """Take only these models."""
    exclude_models: Texts = ()
    """Leave these models out."""
    query: File | None = None
    """Take the rows of the GraphQL query in this file."""
    variables: Annotated[str | JsonObject, AfterValidator(_json_object)] | None = None
    """Give a graphql+ query's variables these values, as a JSON object."""
    subset: Files = ()
    """Take the rows that this YAML file chooses, and the rows that they refer to."""
    with_referrers: bool = False
    """Add to the subset the rows that refer to those chosen."""
    transform: File | None = None
    """Pass each record through the JSONata expression in this file."""
    mask: Files = ()
    """Mask the fields that this YAML file lists, under the key in GRAPHFERRY_MASK_KEY."""
    mask_strict: bool = False
    """Refuse text in a field that the mask does not list."""
    origin: str | None = None
    """Give every row this origin."""
    map_origin: Annotated[tuple[str, ...] | dict[str, str], _ONE_OR_MANY] = ()
    """Replace the origin A with B."""
    drop_unknown: bool = False
    """Leave out the fields that the destination lacks."""
    skip_invalid: bool = False
    """Go on past invalid rows. A copy saves them in a file, and exits 3."""
    allow_empty: bool = False
    """Pass a comparison in which a subset, query or transform gives no row."""
    jobs: Annotated[int, Field(ge=1, le=2 * MAX_JOBS)] | None = None
    """The most requests in flight: half for each graph, but at least one. 8 by default."""
    mirror: bool = False
    """Count as extra only the rows that a mirror would delete."""
    keep_origin: Texts = ()
    """A mirror leaves the rows of this origin."""
    src_config: ConnectorConfig = Field(default={}, repr=False)
    """More keys of the source connector's config, as `--src.KEY VALUE` gives them."""
    dst_config: ConnectorConfig = Field(default={}, repr=False)
    """More keys of the destination connector's config, as `--dst.KEY VALUE` gives them."""
    src_api_key: Secret | None = None
    """The source's API key or admin secret, in place of SRC_API_KEY."""
    dst_api_key: Secret | None = None
    """The destination's API key or admin secret, in place of DST_API_KEY."""
    mask_key: Secret | None = None
    """The mask's key, in place of GRAPHFERRY_MASK_KEY."""

    if TYPE_CHECKING:  # Or a type checker would refuse a text for a path, and a list for a tuple.

        def __init__(self, **options: Any) -> None: ...

    @classmethod
    def merged(cls, base: "DiffOptions | None", keywords: Mapping[str, Any]) -> Self:
        """Validates `keywords`, on top of those options of `base` that this class has."""
        if not isinstance(base, DiffOptions | None):
            raise OptionError("Give options as keywords, or as a CopyOptions. Use ** for a dict.")
        names = base.model_fields_set & cls.model_fields.keys() if base else ()
        inherited = {name: getattr(base, name) for name in names}
        try:
            options = cls.parse({**inherited, **keywords}, "Invalid options")
        except ConfigError as error:
            raise OptionError(str(error)) from None
        # A list that a program made, and that came out empty, must not mean all rows or no mask.
        for name in options.model_fields_set & {"models", "subset", "mask"}:
            if not getattr(options, name):
                raise OptionError(f"{name} is an empty list. To copy without it, leave it out.")
        return options


class CopyOptions(DiffOptions):
    """All options of a copy."""

    mirror: bool = False
    """Also delete the rows that this copy does not write."""
    max_delete: Annotated[int, Field(ge=0)] | None = None
    """The most rows that --mirror (default: 10%, or 100) or a deletion record (1) may remove."""
    verify: bool = False
    """Compare the graphs afterwards, and fail if they differ."""
    fire_triggers: bool = False
    """Let a Hasura destination's triggers and webhooks fire."""
    mutation: File | None = None
    """Send the rows to a graphql+ address through the GraphQL mutation in this file."""
    idempotent: bool = False
    """The mutation is safe to repeat, so a row that may have been written is sent again."""
    unknown: Literal["stop", "resend", "skip"] = "stop"
    """What to do with the rows that a failed run's mutation may or may not have written."""
    create: bool = False
    """Create the destination graph if it is missing."""
    state: File | None = None
    """Keep state in this file, and copy only what has changed."""
    watch: Seconds | None = None
    """Repeat the copy this often, as in 30s, until it is stopped. It needs --state."""
    full_refresh: bool = False
    """Read everything, then remove the stale rows of the connection's origin."""
    dry_run: bool = False
    """Check every row and show a plan, but write nothing."""
    containers: bool = False
    """Run graphferry's own connectors in containers."""
    engine: Literal["local", "spark"] = "local"
    """Run here (the default), or as --buckets tasks on the Spark cluster at --master."""
    master: str | None = Field(default=None, repr=False)
    """Spark Connect's address, sc://HOST:PORT. By default, SPARK_REMOTE."""
    buckets: Annotated[int, Field(ge=1, le=1000)] | None = None
    """How many Spark tasks to share the models among."""
    report: File | None = None
    """Write the outcome to FILE.html, FILE.md, or else as JSON."""

    if TYPE_CHECKING:

        def __init__(self, **options: Any) -> None: ...

    @model_validator(mode="after")
    def _engine_agrees(self) -> Self:
        if self.buckets and self.engine != "spark":
            raise ValueError(
                "--buckets needs --engine spark. On one machine, raise --jobs, or run a copy for "
                "each bucket with --src.bucket_id and --src.bucket_total"
            )
        if self.master:  # Without one, the run's own SPARK_REMOTE decides.
            master_for(self.engine, self.master)
        return self


def master_for(engine: str, given: str | None) -> str | None:
    """The address of Spark Connect, for the engine `spark` alone. By default, SPARK_REMOTE."""
    master = given or (os.environ.get("SPARK_REMOTE") if engine == "spark" else None)
    if (engine == "spark") != bool(master):
        raise OptionError("--engine spark and --master go together: give both, or neither.")
    return master
