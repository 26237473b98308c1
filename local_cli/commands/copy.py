"""`graphferry copy`."""

from dataclasses import replace
from functools import partial
from typing import Any

import click

from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graphferry.runner.address import OURS, ConnectorSetup
from graphferry.runner.containers.images import Images
from graphferry.runner.containers.options import ContainerOptions
from graphferry.runner.plan import Run, Spark
from graphferry.runner.processes.workspace import Workspace
from graphferry.runner.spark import unsupported
from local_cli import shared_flags, spark_flags, terminal
from local_cli.commands import copy_flags
from local_cli.dotted_flags import DottedCommand


@click.command("copy", cls=DottedCommand)
@copy_flags.options
@click.option("--verify", is_flag=True, help="Compare the graphs afterwards; fail if they differ.")
@click.option("--mirror", is_flag=True, help="Also delete the rows that this copy does not write.")
@copy_flags.keep_origin_option
@click.option(
    "--max-delete",
    type=click.IntRange(0),
    metavar="N",
    help="The most rows that --mirror (default: 10%, or 100) or a deletion record (1) may remove.",
)
@click.option(
    "--fire-triggers", is_flag=True, help="Let a Hasura destination's triggers and webhooks fire."
)
@shared_flags.create_option
@shared_flags.state_option
@shared_flags.full_refresh_option
@click.option("--dry-run", is_flag=True, help="Check every row and show a plan; write nothing.")
@shared_flags.containers_option
@click.option(
    "--engine",
    type=click.Choice(["local", "spark"]),
    default="local",
    show_default=True,
    help="Run here, or as --buckets tasks on the Spark cluster at --master.",
)
@spark_flags.master_option
@click.option(
    "--buckets",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="How many Spark tasks to share the models among.",
)
@shared_flags.report_option
@terminal.debug_option
def command(**flags: Any) -> None:
    """Copy the graph SRC to the graph DST.

    \b
    https://HOST/graphs/NAME  a Faros graph. Its key is SRC_API_KEY or DST_API_KEY,
                              or else FAROS_API_KEY
    hasura+https://HOST       Faros Community Edition, or any Hasura. Its admin secret is
                              SRC_API_KEY or DST_API_KEY, or else HASURA_ADMIN_SECRET
    PATH.db                   a local graph. A new one takes the source's schema
    PATH.jsonl                as SRC, a file of Airbyte messages, such as rejected rows

    A run that fails or is stopped goes on where it was when you run it again.
    """
    shared_flags.check_outputs(flags, SRC=flags["src"], DST=flags["dst"])
    build = partial(_run, flags, _spark(flags))
    terminal.finish(shared_flags.perform(build, report_path=flags["report"], debug=flags["debug"]))


def _spark(flags: JsonObject) -> Spark | None:
    if flags["engine"] == "spark":
        if not (flags["master"] and flags["buckets"]):
            raise click.UsageError("--engine spark needs --master and --buckets.")
        return Spark(flags["master"], flags["buckets"])
    if flags["buckets"]:
        raise click.UsageError(
            "--buckets needs --engine spark. On one machine, raise --jobs, or run a copy for each "
            "bucket with --src.bucket_id and --src.bucket_total."
        )
    if spark_flags.is_master_typed():
        raise click.UsageError("--master needs --engine spark.")
    return None


def _run(flags: JsonObject, spark: Spark | None, workspace: Workspace) -> Run:
    if spark and flags["containers"]:
        raise unsupported.refusal(
            "--containers", "a worker runs the connectors that it has installed"
        )
    given = {} if flags["max_delete"] is None else {"max_delete": flags["max_delete"]}
    given |= {key: True for key in ("dry_run", "fire_triggers", "mirror") if flags[key]}
    source, destination = copy_flags.ends(flags, workspace, given)
    is_dry_run = destination.config.get("dry_run") is True
    if is_dry_run and flags["verify"]:
        raise ConfigError("A dry run writes nothing to verify. Its plan shows what differs.")
    images = Images(workspace)

    def placed(end: ConnectorSetup) -> ConnectorSetup:
        if not flags["containers"]:
            return end
        return replace(end, connector=images.ours(OURS[end.side], ContainerOptions()))

    run = Run(
        source=placed(source) if isinstance(source, ConnectorSetup) else source,
        destination=placed(destination),
        state=flags["state"],
        is_incremental=flags["state"] is not None,
        full_refresh=flags["full_refresh"],
        create=flags["create"],
        verify=flags["verify"],
        allow_empty=flags["allow_empty"],
        wants_plan=is_dry_run,
        spark=spark,
    )
    if spark:
        unsupported.check_options(run)
    return run
