"""`graphferry --src … --dst …`: airbyte-local's command line."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from graphferry import CopyOptions, runner
from local_cli import terminal
from local_cli.airbyte_local.build_run import build_run
from local_cli.display.copy_progress import CopyDisplay
from local_cli.dotted_flags import DottedCommand
from local_cli.shared_flags import FILE, flags_of

_KUBERNETES = (
    "graphferry does not deploy to Kubernetes itself. Apply examples/kubernetes-buckets.yaml, "
    "a Job that runs this command in a cluster."
)


def _for_both(flag: str, *, help: str, **settings: Any) -> Callable[[Any], Any]:
    """Declares a flag for the source and one for the destination. `{}` stands for the side."""
    source = click.option(flag.format("src"), help=help.format("source"), **settings)
    destination = click.option(flag.format("dst"), help=help.format("destination"), **settings)
    return lambda command: source(destination(command))


def _refuse_kubernetes(ctx: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        raise click.UsageError(_KUBERNETES, ctx)


@click.command(cls=DottedCommand, context_settings={"max_content_width": 100})
@_for_both("--{}", metavar="NAME", help="The {}: an image's name, or exec:COMMAND.")
@click.option("-c", "--config-file", type=FILE, help="Take both connectors from this JSON file.")
@_for_both("--{}-config-file", type=FILE, help="The {}'s whole config.")
@_for_both("--{}-config-json", metavar="JSON", help="The {}'s whole config.")
@_for_both("--{}-wizard", is_flag=True, help="Ask for the {}'s config.")
@click.option(
    "--check-connection", "--src-check-connection", is_flag=True, help="Run `check` first."
)
@flags_of(CopyOptions, "full_refresh", "state")
@click.option("--connection-name", metavar="NAME", help="Names the origin and the state file.")
@click.option("--dst-stream-prefix", metavar="TEXT", help="Put this before each stream's name.")
@click.option("--src-only", is_flag=True, help="Print the source's messages, and save no state.")
@click.option("--src-output-file", type=FILE, help="Save the source's messages here.")
@click.option("--dst-only", type=FILE, help="Write the records in this file.")
@click.option("--src-catalog-overrides", metavar="JSON", help="Disable streams, or set modes.")
@_for_both("--{}-catalog-file", type=FILE, help="The {}'s whole configured catalog.")
@_for_both("--{}-catalog-json", metavar="JSON", help="The {}'s whole configured catalog.")
@flags_of(CopyOptions, "containers")
@_for_both("--no-{}-pull", is_flag=True, help="Do not pull the {}'s image.")
@click.option("--dst-use-host-network", is_flag=True, help="Give the destination our network.")
@click.option("--max-mem", metavar="SIZE", help="Each container's memory, as in 2g.")
@click.option("--max-cpus", metavar="N", help="Each container's CPUs, as in 0.5.")
@click.option("--max-log-size", metavar="SIZE", help="Each container's log. 10m by default.")
@_for_both("--{}-docker-options", metavar="TEXT", help="Flags of `docker run` for the {}.")
@click.option("--keep-containers", is_flag=True, help="Stop containers, but do not remove them.")
@flags_of(CopyOptions, "create", "report")
@click.option(
    "--log-level",
    type=click.Choice(list(terminal.LEVELS), case_sensitive=False),
    default="info",
    metavar="LEVEL",
    help=f"One of {', '.join(terminal.LEVELS)}.",
)
@click.option("--raw-messages", is_flag=True, help="Show logs as JSON, with no prefix or colour.")
@click.option("-d", "--debug", is_flag=True, help="Log more, and show tracebacks.")
@click.option("--assume-yes", is_flag=True, help="Accepted. Nothing asks for confirmation.")
@click.option(
    "--k8s-deployment",
    is_flag=True,
    is_eager=True,
    callback=_refuse_kubernetes,
    help="Points to a manifest to use instead.",
)
@click.option("--k8s-namespace", metavar="NAME", help="Accepted. It has no effect.")
@click.version_option(None, "-v", "--version", package_name="graphferry")
def command(**flags: Any) -> None:
    """Pipe an Airbyte source into an Airbyte destination, incrementally.

    farosai/airbyte-faros-graphql-source and farosai/airbyte-faros-destination, without a tag,
    select graphferry's own connectors.
    """
    level = "debug" if flags["debug"] else flags["log_level"]
    guard = terminal.guarded(debug=flags["debug"], log_level=level, raw=flags["raw_messages"])
    with guard as outcome, CopyDisplay() as display:
        runner.check_outputs(flags)
        plan, output = partial(build_run, flags), sys.stdout.buffer
        report = runner.execute(plan, flags["report"], display.update, output, log_level=level)
        outcome.code = report.exit_code
    display.summarize(outcome)
    terminal.finish(outcome)


def main(arguments: list[str]) -> None:
    wants_help = not {"-h", "--help"}.isdisjoint(arguments)
    try:
        command(["--help"] if wants_help else arguments, "graphferry", standalone_mode=False)
    except click.ClickException as error:
        # airbyte-local exits with 1 for bad arguments, where click would with 2.
        terminal.finish(terminal.Outcome(1, error.format_message()))
