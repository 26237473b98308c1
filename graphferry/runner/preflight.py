"""The checks before the first write. What can be refused then is refused here, or in schema_fit."""

import logging
from collections import Counter
from pathlib import Path

from destination_graph import DestinationConfig
from graph_core.airbyte.messages import OPERATIONS
from graph_core.dialects.cursors import is_time
from graph_core.dialects.interface import Graph, Resumable, Staged, restriction_of
from graph_core.errors import ConfigError
from graph_core.model.schema import Model
from graphferry import project
from graphferry.errors import OptionError
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.backup.lifecycle import check_source
from graphferry.runner.plan import Run
from graphferry.runner.prepare import OpenConnector, Prepared
from graphferry.runner.schema_fit import check_fit
from source_graphql import Read, SourceConfig, bucket_of

log = logging.getLogger(__name__)

_NO_FILES = "Spark's workers do not have this machine's files"
_NO_DELETING = "a bucket cannot remove a row that another bucket's rows still refer to"
_NOT_ON_SPARK = {
    "query": ("--query", "buckets share out models, and a query reads one"),
    "subset": ("--subset", "a subset spans the models of all buckets"),
    "bucket_id": ("--src.bucket_id", "--buckets gives each task its own"),
    "bucket_total": ("--src.bucket_total", "--buckets sets it"),
    "mirror": ("--mirror", _NO_DELETING),
    "dry_run": ("--dry-run", "a plan compares the whole graphs on this machine"),
}


def check_unprotected(run: Run) -> None:
    """Refuses to write to a protected graph. Our destination's dry run only reads it."""
    if not (setup := run.destination):
        return
    if not (setup.connector.is_ours and setup.config.get("dry_run") is True):
        setup.check_unprotected()
    if type(rejects := setup.config.get("rejects_file")) is str:
        project.check_unprotected(rejects)


def check_run(run: Run, *, compares: bool) -> None:
    """Refuses options that do not go together. Makes no request."""
    if isinstance(run.source, Path):
        rejects = run.destination and run.destination.config.get("rejects_file")
        if rejects and Path(rejects).resolve() == run.source.resolve():
            raise ConfigError(
                f"{run.source} cannot take the rejects of its own replay. Set rejects_file."
            )
        if compares and not run.loaded:
            raise ConfigError("Only graphs can be compared, and the source is a file of messages.")
    elif run.is_mirror and run.source.config.get("query"):
        raise ConfigError(
            "A mirror would delete every row that the query leaves out. If that is meant, "
            "choose the rows with --models or --subset instead."
        )
    if run.wants_plan and run.verify:
        raise ConfigError("A dry run writes nothing to verify. Its plan shows what differs.")
    if run.watch:
        _check_watch(run)
    if run.spark:
        _check_spark_options(run)


def check_source_graph(run: Run, source: OpenConnector) -> None:
    """Tells of a source that has less, or will be read more often, than the user may expect."""
    check_source(source.setup, run.destination, full_refresh=run.full_refresh)
    restriction = run.is_mirror and restriction_of(source.graph)
    if restriction and not SourceConfig.parse(source.setup.config).trust_role:
        raise ConfigError(
            f"{restriction} A mirror would delete each row that the role hides. If that is meant, "
            "add --src.trust_role true."
        )
    if run.is_incremental and not run.reads_everything and not source.setup.config.get("subset"):
        _warn_of_missing_cursors(source.reads)
    target = run.destination
    is_query = source.graph and source.graph.schema.is_partial
    if is_query and target and target.file and not (model := source.reads[0].model).key:
        if target.config.get("jsonata_expression") and target.file.exists():
            return  # The transform may fit the rows to the file's own models.
        raise ConfigError(
            f"The query's rows, of {model.name}, have no key, and a file needs one. Name the "
            f"fields that tell them apart: --src.model_keys.{model.name} A,B."
        )


def check_graphs(prepared: Prepared) -> None:
    """Refuses a destination that could not take this source's rows exactly."""
    run, source, target = prepared.run, prepared.source, prepared.destination
    if not (source and source.graph and target and target.graph):
        return
    config = DestinationConfig.parse(target.setup.config)
    if run.is_mirror and source.graph.instance == target.graph.instance:
        raise ConfigError("A graph cannot mirror itself. Give --mirror another destination.")
    if target.models:
        check_fit(source.graph, target.models, target.graph.schema, config)
    if run.spark:
        _check_spark_graphs(source.graph, target.graph, config)
        _check_spark_tables(source.models or [], target.graph, run.spark.buckets)


def _warn_of_missing_cursors(reads: list[Read]) -> None:
    if not (whole := [r.model for r in reads if r.model.is_plain and not r.model.cursor]):
        return
    times = Counter(f.name for model in whole for f in model.fields.values() if is_time(f))
    names = ", ".join(model.name for model in whole[:5]) + ", …" * (len(whole) > 5)
    advice = "They have no timestamp column that could serve as a cursor_field."
    if any(isinstance(read.scan, Resumable) for read in reads[:1] if read.model.key):
        advice = "To copy only changes, give --src.cursor_field, and a query that uses $since."
    elif times:
        listed = ", ".join(f"{name} (in {count})" for name, count in times.most_common(3))
        advice = (
            "To copy only changes, give --src.cursor_field a column that is set to the present "
            f"whenever its row changes. They have {listed}."
        )
    log.warning(
        "Every run copies all of %s, since nothing tells what has changed. %s", names, advice
    )


def _check_watch(run: Run) -> None:
    if not run.state:
        raise OptionError("--watch needs --state FILE, to know what has changed between rounds.")
    assert isinstance(run.source, ConnectorSetup)
    assert run.destination
    for refused, is_given in {
        "--dry-run, which saves no state": run.destination.config.get("dry_run") is True,
        "--full-refresh, which reads everything. To follow deletions, use --mirror": (
            run.full_refresh
        ),
        "--engine spark. Make the first copy there, and watch from one machine": run.spark,
        "--src.backfill, which moves no cursor": run.source.config.get("backfill"),
    }.items():
        if is_given:
            raise OptionError(f"--watch cannot be used with {refused}.")


def _not_on_spark(what: str, reason: str) -> ConfigError:
    return ConfigError(f"--engine spark cannot be used with {what}, because {reason}.")


def _check_spark_options(run: Run) -> None:
    """Refuses what would not be right with several writers, or on other machines."""
    assert run.destination
    if run.containers:
        raise _not_on_spark("--containers", "a worker runs the connectors that it has installed")
    if isinstance(run.source, Path):
        raise _not_on_spark("a file of messages", _NO_FILES)
    for setup in (run.source, run.destination):
        if setup.file:
            raise _not_on_spark(f"the local graph {setup.file}", _NO_FILES)
        for key, why in _NOT_ON_SPARK.items():
            if setup.config.get(key) not in (None, False):
                raise _not_on_spark(*why)
    if run.full_refresh:
        raise _not_on_spark("--full-refresh", _NO_DELETING)
    expression = str(run.destination.config.get("jsonata_expression"))
    if made := [name for name in OPERATIONS if f"__{name}" in expression]:
        raise _not_on_spark(
            f"a --transform that makes __{made[0]} records",
            "their result depends on the order in which models are written",
        )


def _check_spark_graphs(source: Graph, target: Graph, config: DestinationConfig) -> None:
    if isinstance(target, Staged):
        raise _not_on_spark("a V1 destination", "it takes one writer at a time")
    if source.instance == target.instance:
        raise _not_on_spark(
            "one graph at both ends", "a bucket would read what another has written"
        )
    for name, fields in config.redacted_fields(target.schema).items():
        if not fields.isdisjoint(target.schema.model(name).key):
            raise _not_on_spark(
                "a key in redact_fields_map", "no bucket could tell that two rows merge"
            )


def _check_spark_tables(models: list[Model], target: Graph, total: int) -> None:
    buckets = {model.name: bucket_of(model.name, total) for model in models}
    for name in sorted(buckets.keys() & target.schema.models.keys()):
        for link in target.schema.models[name].foreign_keys:
            if buckets.get(link.model, buckets[name]) != buckets[name]:
                raise _not_on_spark(
                    f"the table {name}",
                    f"its rows need those of {link.model}, which another bucket would write",
                )
