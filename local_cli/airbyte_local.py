"""`graphferry --src … --dst …`: airbyte-local's command line."""

from pathlib import Path
from typing import Any

import click

from graph_copy import catalogs, commands
from graph_copy.connectors import DESTINATION, SOURCE, connector_named
from graph_copy.ends import End, Side
from graph_copy.plan import Run
from graph_copy.settings import from_dotted
from graph_copy.workspace import Workspace
from graph_core.errors import ConfigError
from graph_core.exact_json import Object
from local_cli import runs, terminal
from local_cli.dotted import DottedCommand


@click.command(cls=DottedCommand, context_settings={"max_content_width": 100})
@click.option("--src", metavar="NAME", help="The source: an image's name, or exec:COMMAND.")
@click.option("--dst", metavar="NAME", help="The destination, likewise.")
@click.option("--check-connection", is_flag=True, help="Check both ends first.")
@runs.full_refresh_option
@runs.state_option
@click.option("--connection-name", metavar="NAME", help="Names the origin and the state file.")
@click.option("--dst-stream-prefix", metavar="TEXT", help="Put this before each stream's name.")
@click.option("--src-only", is_flag=True, help="Print the source's records, and save no state.")
@click.option("--dst-only", type=runs.FILE, help="Write the records in this file.")
@runs.create_option
@runs.report_option
@terminal.debug_option
def command(**flags: Any) -> None:
    """Pipe an Airbyte source into an Airbyte destination, incrementally.

    farosai/airbyte-faros-graphql-source and farosai/airbyte-faros-destination, without a tag,
    select graphferry's own connectors.
    """
    outcome = runs.perform(
        lambda workspace: _run(flags, workspace), report_path=flags["report"], debug=flags["debug"]
    )
    terminal.finish(outcome)


def main(arguments: list[str]) -> None:
    wants_help = not {"-h", "--help"}.isdisjoint(arguments)
    try:
        command(["--help"] if wants_help else arguments, "graphferry", standalone_mode=False)
    except click.ClickException as error:
        # airbyte-local exits with 1 for bad arguments, where click would with 2.
        terminal.finish(terminal.Outcome(1, error.format_message()))


def _run(flags: Object, workspace: Workspace) -> Run:
    if flags["src_only"] and flags["dst_only"]:
        raise ConfigError("--src-only and --dst-only exclude each other.")
    for side, instead in (("src", "dst_only"), ("dst", "src_only")):
        if not (flags[side] or flags[instead]):
            raise ConfigError(f"--{side} is required, except with --{instead.replace('_', '-')}.")
    connection, prefix = flags["connection_name"], flags["dst_stream_prefix"]
    if prefix is None:
        connection, prefix = catalogs.stream_prefix(
            flags["src"] or "", flags["dst"] or "", connection
        )
    source: End | Path = flags["dst_only"] or _end(flags, "source", workspace)
    return Run(
        source=source,
        destination=None if flags["src_only"] else _end(flags, "destination", workspace),
        connection_name=connection,
        stream_prefix=prefix,
        state=flags["state"],
        is_incremental=True,
        full_refresh=flags["full_refresh"],
        create=flags["create"],
        check_connection=flags["check_connection"],
    )


def _end(flags: Object, side: Side, workspace: Workspace) -> End:
    flag, ours = ("src", SOURCE) if side == "source" else ("dst", DESTINATION)
    connector = connector_named(flags[flag], ours)
    config = from_dotted(flags[f"{flag}_values"], commands.spec(connector, workspace))
    end = End(side, connector, config)
    return end.with_key_from_environment() if connector.is_ours else end
