"""`graphferry run`, which runs a job of the project file."""

import sys
from typing import Any

import click

import graphferry
from local_cli import terminal
from local_cli.display.copy_progress import CopyDisplay
from local_cli.dotted_flags import DottedCommand
from local_cli.shared_flags import FILE, as_options, flags_of


@click.command("run", cls=DottedCommand)
@click.argument("job")
@click.option("--project", type=FILE, help="By default, the nearest graphferry.yaml.")
@click.option("--from", "src", metavar="ADDRESS", help="Read this graph instead.")
@click.option("--to", "dst", metavar="ADDRESS", help="Write this graph instead.")
@flags_of(graphferry.CopyOptions, overriding=True)
@terminal.debug_option
def command(job: str, debug: bool, **flags: Any) -> None:
    """Run JOB, a copy that graphferry.yaml describes.

    The flags are those of `copy`, and override the job's options. A switch that the job turns on,
    such as verify, is turned off by --no-verify.
    """
    with terminal.guarded(debug=debug) as outcome, CopyDisplay() as display:
        options, output = as_options(flags), sys.stdout.buffer
        report = graphferry.run(job, progress=display.update, output=output, **options)
        outcome.code = report.exit_code
    display.summarize(outcome)
    terminal.finish(outcome)
