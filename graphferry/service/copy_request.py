"""The body of a request for a graph copy: the options of `graphferry.copy`, and a schedule."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, ConfigDict, SecretStr, model_validator
from pydantic.json_schema import SkipJsonSchema

from destination_graph import DestinationConfig
from graph_core.config import variables
from graph_core.errors import ConfigError, suggestion
from graph_core.exact_json import JsonObject
from graphferry import jobs, project
from graphferry.migrations.credentials.find_literals import is_secret_key
from graphferry.migrations.syntax import placeholders
from graphferry.migrations.syntax.section import JobSection, Names, leaves
from graphferry.runner.address import ConnectorSetup, Side, parse_address
from graphferry.runner.connector_config import with_connection_nested
from graphferry.runner.copy_options import CopyOptions
from source_graphql import SourceConfig


def _variable(text: str) -> str:
    if not (variables.PATTERN.fullmatch(text) and variables.names_in(text)):
        raise ValueError("expected ${NAME}, for a variable that the service allows")
    return text


Variable = Annotated[str, AfterValidator(_variable)]
_MAY_HOLD_SECRETS = ("src_api_key", "dst_api_key", "mask_key", "src_config", "dst_config", "master")
"""`${NAME}` is filled in here, since a request cannot hold the secret itself."""
_NO_WATCH = "the service repeats a copy by its cronexpression"


class CopyRequest(JobSection, CopyOptions):
    """A graph copy, to run now or on a schedule."""

    model_config = ConfigDict(title="Graph copy")
    REFUSED: ClassVar = {
        "report": "the service keeps each run's report, at /api/v1/runs/ID",
        "state": "set incremental, and the service keeps the state",
        "watch": _NO_WATCH,
    }

    job: str = ""
    """A job of the service's graphferry.yaml. The other keys override its options."""
    pipelinename: str = ""
    """By default, the job's name."""
    src: str = ""
    dst: str = ""
    src_api_key: Variable | None = None  # type: ignore[assignment]
    dst_api_key: Variable | None = None  # type: ignore[assignment]
    mask_key: Variable | None = None  # type: ignore[assignment]
    report: SkipJsonSchema[None] = None
    state: SkipJsonSchema[None] = None
    watch: SkipJsonSchema[None] = None
    incremental: bool = False
    """Keep state, and copy only what has changed since this pipeline's last run."""
    cronexpression: str = ""
    useremailaddress: Names = ()
    failureemailaddress: Names = ()

    @model_validator(mode="after")
    def _is_plain_text(self) -> Self:
        for name in ("pipelinename", "src", "dst"):
            if not (self.job or getattr(self, name)):
                raise ValueError(f"{name} is required, unless job names one of graphferry.yaml")
        if self.src.startswith("-") or self.dst.startswith("-"):
            raise ValueError("src and dst are addresses of graphs, and cannot start with -")
        if any("\0" in f"{''.join(path)}{value}" for path, value in leaves(self.model_dump())):
            raise ValueError("a value has a NUL character")
        return self

    def check(self) -> None:
        """Raises ConfigError for an invalid address or key, or a variable that cannot be used."""
        given = self.arguments(Path())
        source, target = given.get("src_config", {}), given.get("dst_config", {})
        _check_keys(source, SourceConfig, "src_config")
        _check_keys(with_connection_nested(target), DestinationConfig, "dst_config")
        refusal = "A copy takes no inlinesecret or inlineexpr. Write ${NAME} for a secret."
        placeholders.refuse_inline([self.src_config, self.dst_config, self.master], refusal)
        if self.job:
            found = jobs.find()
            job = found.jobs.get(given.pop("job"))
            unchanged = job.plain() if job and type(job.value) is dict else {}
            placeholders.fill_variables({k: v for k, v in unchanged.items() if k not in given})
            given = jobs.arguments_of(found, self.job, given)
            if given.get("watch"):
                raise ConfigError(f"The job {self.job} has watch, but {_NO_WATCH}.")
        _setup(given, "src", "source")
        destination = _setup(given, "dst", "destination")
        if not given.get("dry_run"):
            destination.check_unprotected()

    def arguments(self, state: Path) -> JsonObject:
        """Gives the arguments of `graphferry.copy` or `run`, with the variables filled in."""
        names = {"job", "src", "dst", *CopyOptions.model_fields}
        given = self.model_dump(mode="json", include=names, exclude_unset=True)
        given = {name: value for name, value in given.items() if value != []}
        for name in given.keys() & _MAY_HOLD_SECRETS:
            given[name] = placeholders.fill_variables(getattr(self, name))
        return given | {"state": str(state)} if self.incremental else given


def _setup(given: JsonObject, end: str, side: Side) -> ConnectorSetup:
    if graph := project.named_graph(given[end]):
        replaced = {"key"} if f"{end}_api_key" in given else None
        # This raises if a variable is not allowed.
        placeholders.fill_variables(graph.settings.model_dump(exclude=replaced))
    config = given.get(f"{end}_config", {})
    stand_in = SecretStr("key")  # Whether the run has a key shows when it starts.
    return parse_address(given[end], side, config() if callable(config) else config, stand_in)


def _check_keys(config: JsonObject, model: Any, name: str) -> None:
    """Refuses a key that the connector lacks, since a secret under it would be stored unnoticed."""
    for key, value in config.items():
        if not (field := model.model_fields.get(key)):
            raise ConfigError(f"{name} has no key {key}.{suggestion(key, model.model_fields)}")
        if type(value) is dict and hasattr(field.annotation, "model_fields"):
            _check_keys(value, field.annotation, f"{name}.{key}")
        elif type(value) is dict and is_secret_key(key):
            raise ConfigError(f"{name}.{key} takes ${{NAME}}, and not an object.")
