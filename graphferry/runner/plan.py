"""The plan of one run, and how a copy's options become the configs of the two connectors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from graph_core.config import files
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Schema
from graphferry import project
from graphferry.calls import local_path
from graphferry.errors import OptionError
from graphferry.runner.address import ConnectorSetup, parse_address
from graphferry.runner.catalogs import CatalogChoice
from graphferry.runner.connector_config import merge
from graphferry.runner.copy_options import ConnectorConfig, CopyOptions, master_for
from graphferry.runner.report import CopyReport

_MESSAGE_FILES = (".jsonl", ".ndjson")
_ROW_FILES = (".csv", ".tsv", ".parquet")


@dataclass(frozen=True)
class Spark:
    """The cluster that a copy runs on, and the number of its tasks."""

    master: str = field(repr=False)  # It may hold a token.
    buckets: int


@dataclass(frozen=True)
class Loaded:
    """The files of a `load`, whose rows a run replays as messages."""

    address: str
    models: tuple[str, ...]
    schema: Schema | None
    """That of the graph that they were exported from, which a new local graph takes."""


@dataclass(frozen=True)
class Exported:
    """The folder of an `export`, whose run fills a temporary local graph."""

    address: str
    write: Callable[[CopyReport], None]
    """Writes the folder from that graph, once it is whole."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """What a run is asked to do. `copy`, `diff` and the `--src` form each build one."""

    source: ConnectorSetup | Path
    """A path is a file of Airbyte messages, to be replayed."""
    destination: ConnectorSetup | None
    """Without one, the source's messages go to `capture`, or else to the caller."""
    connection_name: str | None = None
    stream_prefix: str = ""
    source_catalog: CatalogChoice = field(default_factory=CatalogChoice)
    destination_catalog: CatalogChoice = field(default_factory=CatalogChoice)
    capture: Path | None = None
    """Gets a copy of the source's messages."""
    state: Path | None = None
    is_incremental: bool = False
    """If not, state is kept only until the run has finished."""
    watch: float | None = None
    """The seconds from one round to the next, if the run is repeated."""
    full_refresh: bool = False
    create: bool = False
    check_connection: bool = False
    containers: bool = False
    """Run our own connectors in containers."""
    in_process: bool = False
    """Run those that are in no container as threads."""
    verify: bool = False
    allow_empty: bool = False
    """A comparison may pass though a subset, a query or a transform has left it no row."""
    wants_plan: bool = False
    """After a dry run, compare the graphs to say what would change."""
    spark: Spark | None = None
    options: CopyOptions | None = field(default=None, repr=False)
    """As the user gave them, for the report."""
    loaded: Loaded | None = None
    exported: Exported | None = None

    @property
    def is_mirror(self) -> bool:
        setup = self.destination
        return bool(setup and setup.connector.is_ours and setup.config.get("mirror") is True)

    @property
    def reads_everything(self) -> bool:
        """Such a run deletes what it has not read, so it uses no cursor and does not resume."""
        return self.full_refresh or self.is_mirror


def plan_copy(src: str, dst: str, options: CopyOptions) -> Run:
    """Turns a copy's options into a run. Reads the files that they name, and no graph."""
    _refuse_row_files(project.resolve(src), project.resolve(dst))
    src_config, dst_config = _called(options.src_config), _called(options.dst_config)
    source = _joined(_source_config(options), src_config, "src")
    target = _joined(_destination_config(options), dst_config, "dst")
    is_replay = Path(src).suffix.lower() in _MESSAGE_FILES and "://" not in src
    if is_replay and (source or options.state):
        raise ConfigError("A file of messages is replayed whole, with no selection or state.")
    if jobs := options.jobs:
        source = _joined(source, {"jobs": max(jobs // 2, 1)}, "src")
        target = _joined(target, {"jobs": jobs - jobs // 2}, "dst")
    # Where other buckets write too, an expression's rows may land in any of their models.
    if target.get("mirror") and source.get("bucket_total", 1) == 1:
        target = {"jsonata_destination_models": ["*"]} | target
    if options.mask_key and target.get("mask") is not None:
        target = {"mask_key": options.mask_key.get_secret_value()} | target
    source = {"result_model": "Flat", "compress_state": False} | source
    target = {"log_records": False} | target
    return Run(
        source=local_path(src)
        if is_replay
        else parse_address(src, "source", source, options.src_api_key),
        destination=parse_address(dst, "destination", target, options.dst_api_key),
        state=options.state,
        is_incremental=options.state is not None,
        watch=options.watch,
        full_refresh=options.full_refresh,
        create=options.create,
        containers=options.containers,
        verify=options.verify,
        allow_empty=options.allow_empty,
        # A mutation is sent every row, whatever the API holds.
        wants_plan=target.get("dry_run") is True and "mutation" not in target,
        spark=_spark(options),
        options=options.model_copy(update={"src_config": src_config, "dst_config": dst_config}),
    )


def _refuse_row_files(src: str, dst: str) -> None:
    if _is_file_or_folder(src, _ROW_FILES):
        raise ConfigError(f"{src} is not a graph. To put its rows into one, use `graphferry load`.")
    if _is_file_or_folder(dst, _ROW_FILES + _MESSAGE_FILES):
        raise ConfigError(
            f"{dst} is not a graph. To write CSV, JSON Lines or Parquet files, use "
            "`graphferry export SRC FOLDER`."
        )


def _is_file_or_folder(address: str, suffixes: tuple[str, ...]) -> bool:
    name = address.lower()
    if "://" in name or name.endswith(".db"):
        return False
    return name.removesuffix(".gz").endswith((*suffixes, "/")) or local_path(address).is_dir()


def _spark(options: CopyOptions) -> Spark | None:
    if not (master := master_for(options.engine, options.master)):
        return None
    if not options.buckets:
        raise OptionError("--engine spark needs --buckets.")
    return Spark(master, options.buckets)


def _source_config(options: CopyOptions) -> JsonObject:
    config = _yaml_config("subset", options.subset)
    for flag, key, given in (
        ("--models", "models_filter", options.models),
        ("--exclude-models", "exclude_models", options.exclude_models),
    ):
        if given:
            config[key] = ",".join(given).replace(",", " ").split()
            if not config[key]:
                raise ConfigError(f"{flag} names no model.")
    if options.query:
        config["query"] = files.read_text(options.query)
    if options.variables:
        config["variables"] = options.variables
    if options.with_referrers:
        config["subset_referrers"] = True
    return config


def _destination_config(options: CopyOptions) -> JsonObject:
    same_names = {"mask_strict", "mirror", "max_delete", "fire_triggers", "dry_run", "origin"}
    same_names |= {"idempotent", "unknown"}
    config = options.model_dump(include=same_names, exclude_defaults=True)
    config |= _yaml_config("mask", options.mask)
    if options.mutation:
        config["mutation"] = files.read_text(options.mutation)
    if options.transform:
        config["jsonata_expression"] = files.read_text(options.transform)
        config["jsonata_mode"] = "OVERRIDE"
    if options.origin is not None:
        if options.map_origin:
            raise ConfigError("--origin gives every row one origin, so --map-origin has no use.")
        config["accept_input_records_origin"] = False
    if options.map_origin:
        config["replace_origin_map"] = _origin_map(options.map_origin)
    if options.keep_origin:
        config["keep_origins"] = list(options.keep_origin)
    if options.drop_unknown:
        config["unknown_fields"] = "drop"
    if options.skip_invalid:
        config["invalid_record_strategy"] = "SKIP"
    return config


def _yaml_config(key: str, paths: Sequence[Path]) -> JsonObject:
    if not paths:
        return {}
    first, *others = dict.fromkeys(paths)
    config: JsonObject = {key: files.read_text(first), f"{key}_name": str(first)}
    if others:
        config[f"more_{key}s"] = {str(path): files.read_text(path) for path in others}
    return config


def _origin_map(pairs: Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    if isinstance(pairs, Mapping):
        return dict(pairs)
    replacements: dict[str, str] = {}
    for text in pairs:
        old, _, new = text.partition("=")
        if not (old and new):
            raise ConfigError(f"--map-origin takes OLD=NEW, not {text}.")
        if replacements.setdefault(old, new) != new:
            raise ConfigError(f"--map-origin maps {old} to both {replacements[old]} and {new}.")
    return replacements


def _called(given: ConnectorConfig) -> JsonObject:
    return given() if callable(given) else given


def _joined(from_options: JsonObject, more: JsonObject, side: str) -> JsonObject:
    """Merges a connector's own keys into what the options set, and refuses a contradiction."""
    for key in from_options.keys() & more.keys():
        if from_options[key] != more[key]:
            raise ConfigError(f"--{side}.{key} contradicts another flag. Give it once.")
    return merge(from_options, more)
