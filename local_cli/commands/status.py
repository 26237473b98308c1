"""`graphferry status`, which shows how far a replica is behind."""

import sys
from pathlib import Path

import click
from rich.text import Text

import graphferry
from local_cli import terminal
from local_cli.display.pace import roughly
from local_cli.display.tables import plain_table, print_result, results
from local_cli.shared_flags import FILE


@click.command("status")
@click.argument("job", required=False)
@click.option("--state", type=FILE, help="The state file of the copy.")
@click.option("--project", type=FILE, help="By default, the nearest graphferry.yaml.")
@click.option("--max-lag", metavar="TIME", help="Exit 1 if a model is further behind, as in 10m.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@terminal.debug_option
def command(
    job: str | None,
    state: Path | None,
    project: Path | None,
    max_lag: str | None,
    as_json: bool,
    debug: bool,
) -> None:
    """Show the last success and each model's lag, for a --state file or a JOB of graphferry.yaml.

    Lag is the time since the source was last known to be wholly in the destination. Neither graph
    is asked, and the copy may be running.
    """
    with terminal.guarded(debug=debug) as outcome:
        report = graphferry.status(state, job=job, project=project, max_lag=max_lag)
        if as_json:
            print(report.to_json())
        else:
            _show(report)
        sys.stdout.flush()
        if report.exit_code:
            is_known = report.lag_seconds is not None
            why = f"is over {max_lag}" if is_known else "is unknown until a run has succeeded"
            outcome.code, outcome.error = report.exit_code, f"The lag {why}."
    terminal.finish(outcome)


def _show(report: graphferry.StatusReport) -> None:
    if report.models:
        table = plain_table()
        table.add_column("model", overflow="fold")
        table.add_column("current as of", no_wrap=True)
        table.add_column("lag", justify="right", no_wrap=True)
        for name, model in report.models.items():
            cells = (
                terminal.printable(name),
                model.current_as_of or "never",
                _lag(model.lag_seconds),
            )
            table.add_row(*map(Text, cells))
        results.print(table, soft_wrap=False)
    if report.source:
        print_result(f"From {report.source} to {report.destination}.")
    success = report.last_success or "none recorded"
    print_result(f"Last success: {success}. Lag: {_lag(report.lag_seconds)}.", "bold")


def _lag(seconds: float | None) -> str:
    return "unknown" if seconds is None else roughly(seconds)
