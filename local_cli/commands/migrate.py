"""`graphferry migrate`, which runs a migration job."""

from pathlib import Path
from typing import Any

import click

import graphferry
from local_cli import terminal
from local_cli.display.migration_progress import Display

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("migrate")
@click.argument("job", type=_FILE)
@click.option("--check", is_flag=True, help="Check the job, and connect to nothing.")
@click.option(
    "--engine",
    type=click.Choice(["local", "spark", "emr"]),
    default="local",
    show_default=True,
    help="Run here, on the Spark cluster at --master, or on the job's EMR cluster.",
)
@click.option("--master", metavar="URL", help="sc://HOST:PORT. By default, SPARK_REMOTE.")
@click.option(
    "--report", type=_FILE, help="Write the outcome to FILE.html, FILE.md, or else as JSON."
)
@terminal.debug_option
def command(job: Path, debug: bool, **options: Any) -> None:
    """Move rows between databases, files and graphs. JOB is in DataPull's format."""
    display = Display()
    with terminal.guarded(debug=debug) as outcome, display.showing():
        graphferry.migrate(job, progress=display.update, **options)
    if options["check"]:
        display.show_check(job)
    else:
        display.show_summary()
    outcome.error = display.report.error or outcome.error  # The summary has shown the causes.
    terminal.finish(outcome)
