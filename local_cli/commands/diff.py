"""`graphferry diff`, which compares a graph with what a copy would write there."""

import sys
from typing import Any

import click

import graphferry
from local_cli import terminal
from local_cli.display import differences
from local_cli.display.copy_progress import CopyDisplay
from local_cli.dotted_flags import DottedCommand
from local_cli.shared_flags import as_options, flags_of

EXIT_DIFFERENT, EXIT_COULD_NOT_TELL = 1, 2


@click.command("diff", cls=DottedCommand)
@click.argument("src")
@click.argument("dst")
@flags_of(graphferry.DiffOptions)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@flags_of(graphferry.CopyOptions, "report")
@terminal.debug_option
def command(src: str, dst: str, as_json: bool, debug: bool, **flags: Any) -> None:
    """Compare the graph DST with what a copy of SRC would write there.

    Addresses and flags are those of `copy`. Rows are matched by natural key and compared field by
    field. The exit code is 0 if they are equal, 1 if they differ, and 2 if it could not tell.
    """
    with terminal.guarded(debug=debug, failure_code=EXIT_COULD_NOT_TELL) as outcome:
        try:
            with CopyDisplay() as display:
                report = graphferry.diff(src, dst, progress=display.update, **as_options(flags))
            outcome.code = 0 if report.equal else EXIT_DIFFERENT
        except graphferry.VerificationError as error:
            report, outcome.code = error.report, EXIT_COULD_NOT_TELL
        outcome.error = report.objection
        if as_json:
            sys.stdout.buffer.write(f"{report.to_json()}\n".encode())
        else:
            differences.show(report)
        sys.stdout.flush()
    terminal.finish(outcome)
