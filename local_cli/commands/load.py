"""`graphferry load`, which writes the rows of files to a graph."""

from typing import Any

import click

import graphferry
from local_cli import terminal
from local_cli.display.copy_progress import CopyDisplay
from local_cli.dotted_flags import DottedCommand
from local_cli.shared_flags import as_options, flags_of


@click.command("load", cls=DottedCommand)
@click.argument("path", metavar="FILE_OR_FOLDER")
@click.argument("dst")
@flags_of(graphferry.LoadOptions, *graphferry.LoadOptions.names())
@terminal.debug_option
def command(path: str, dst: str, debug: bool, **flags: Any) -> None:
    """Write the rows of CSV, JSON Lines or Parquet files to the graph DST.

    A file is named after its model, as in vcs_User.csv. It has a column for each field to set, and
    for each part of a reference's key, as in author.uid. An export's folder can fill a new PATH.db.
    """
    with terminal.guarded(debug=debug) as outcome, CopyDisplay() as display:
        report = graphferry.load(path, dst, progress=display.update, **as_options(flags))
        outcome.code = report.exit_code
    display.summarize(outcome)
    terminal.finish(outcome)
