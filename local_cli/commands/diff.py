"""`graphferry diff`."""

import sys
from contextlib import ExitStack
from typing import Any

import click

from graphferry.runner.compare.compare import compare
from graphferry.runner.compare.pair import open_pair
from graphferry.runner.counts import RunCounts
from graphferry.runner.plan import Run
from graphferry.runner.processes.workspace import Workspace
from local_cli import terminal
from local_cli.commands import copy_flags
from local_cli.display import copy_progress, differences
from local_cli.dotted_flags import DottedCommand

EXIT_DIFFERENT, EXIT_COULD_NOT_TELL = 1, 2


@click.command("diff", cls=DottedCommand)
@copy_flags.options
@click.option("--mirror", is_flag=True, help="Count as extra only what a mirror would delete.")
@copy_flags.keep_origin_option
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@terminal.debug_option
def command(**flags: Any) -> None:
    """Compare the graph DST with what a copy of SRC would write there.

    Addresses and flags are those of `copy`. Rows are matched by natural key and compared field by
    field. The exit code is 0 if they are equal, 1 if they differ, and 2 if it could not tell.
    """
    with terminal.guarded(debug=flags["debug"], failure_code=EXIT_COULD_NOT_TELL) as outcome:
        with (
            Workspace(log_level="info") as workspace,
            ExitStack() as stack,
            copy_progress.showing(reading := RunCounts()),
        ):
            mirror = {"mirror": True} if flags["mirror"] or flags["keep_origin"] else {}
            source, destination = copy_flags.ends(flags, workspace, mirror)
            run = Run(source=source, destination=destination, allow_empty=flags["allow_empty"])
            pair = open_pair(run.reading_enough(), workspace, stack)
            comparison = compare(pair, lambda read: reading.add({"read": read}))
        if flags["as_json"]:
            sys.stdout.buffer.write(differences.as_json(comparison.as_json()))
        else:
            differences.show(comparison)
        sys.stdout.flush()
        outcome.code = 0 if comparison.is_equal else EXIT_DIFFERENT
        outcome.error = comparison.objection
        if comparison.emptiness and not (comparison.has_differences or comparison.originals):
            outcome.code = EXIT_COULD_NOT_TELL
    terminal.finish(outcome)
