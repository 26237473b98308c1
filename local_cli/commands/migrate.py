"""`graphferry migrate`, which runs a migration job."""

import json
from pathlib import Path
from typing import Any

import click

import graphferry
from local_cli import terminal
from local_cli.display.migration_progress import Display

_FILE = click.Path(dir_okay=False, path_type=Path)
_OF_JOB = ("tables", "mode", "cursor", "add_columns", "verify")


@click.command("migrate")
@click.argument("job", metavar="JOB|SRC")
@click.argument("destination", metavar="[DST]", required=False)
@click.option(
    "--tables",
    metavar="A,B*",
    multiple=True,
    help="The tables to move; by default, all. From a file, the table to fill.",
)
@click.option(
    "--mode",
    type=click.Choice(["append", "overwrite", "upsert"], case_sensitive=False),
    help="What to do if the table or file exists. By default, stop.",
)
@click.option("--cursor", metavar="COLUMN", help="Upsert only the rows that changed, by --state.")
@click.option("--state", type=_FILE, help="Where a cursor's place is kept.")
@click.option("--add-columns", is_flag=True, help="Add the columns that the destination lacks.")
@click.option("--verify", is_flag=True, help="Read the destination back, and compare each value.")
@click.option("--print-job", is_flag=True, help="Print the job for SRC and DST, and run nothing.")
@click.option(
    "--dry-run", is_flag=True, help="Connect, and show what a run would do to each table."
)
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
def command(
    job: str, destination: str | None, print_job: bool, debug: bool, **options: Any
) -> None:
    """Move rows between databases, files and graphs.

    SRC and DST are URLs such as postgres://USER@HOST/DATABASE, or files such as shop.sqlite,
    out.csv or 'out/{table}.parquet'. Passwords come from SRC_PASSWORD and DST_PASSWORD, or from
    PGPASSWORD, ~/.pgpass or ~/.my.cnf. JOB is a JSON or YAML file in DataPull's format.
    """
    if print_job:
        if destination is None:
            raise click.UsageError("--print-job needs SRC and DST.")
        with terminal.guarded(debug=debug) as outcome:
            built = graphferry.migration_job(job, destination, **{k: options[k] for k in _OF_JOB})
            click.echo(json.dumps(built, indent=2))
        return terminal.finish(outcome)
    display = Display()
    with terminal.guarded(debug=debug) as outcome, display.showing():
        graphferry.migrate(job, destination, progress=display.update, **options)
    if options["dry_run"]:
        display.show_plan()
    elif options["check"]:
        display.show_check("The job" if destination else job)
    else:
        display.show_summary()
    outcome.error = display.report.error or outcome.error  # The summary has shown the causes.
    return terminal.finish(outcome)
