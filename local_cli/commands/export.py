"""`graphferry export`, which writes a graph's rows to files."""

from typing import Any

import click

import graphferry
from local_cli import terminal
from local_cli.display.copy_progress import CopyDisplay
from local_cli.dotted_flags import DottedCommand
from local_cli.shared_flags import as_options, flags_of


@click.command("export", cls=DottedCommand)
@click.argument("src")
@click.argument("folder")
@flags_of(graphferry.ExportOptions, *graphferry.ExportOptions.names())
@terminal.debug_option
def command(src: str, folder: str, debug: bool, **flags: Any) -> None:
    """Write the graph SRC to FOLDER/MODEL.FORMAT, with references as key columns.

    It takes the rows that `copy` would, and `load` reads them back exactly. The files replace
    those of the folder's last export once all are written. Other files are left alone.
    """
    with terminal.guarded(debug=debug) as outcome, CopyDisplay() as display:
        report = graphferry.export(src, folder, progress=display.update, **as_options(flags))
        outcome.code = report.exit_code
    display.summarize(outcome)
    terminal.finish(outcome)
