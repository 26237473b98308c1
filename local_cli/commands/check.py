"""`graphferry check`, which checks that a graph answers and takes the key."""

import click

import graphferry
from local_cli import terminal


@click.command("check")
@click.argument("address")
@click.option("--dst", is_flag=True, help="Use DST_API_KEY, not SRC_API_KEY.")
@terminal.debug_option
def command(address: str, dst: bool, debug: bool) -> None:
    """Check that the graph at ADDRESS can be reached, takes the key, and exists.

    For a local graph, also show the copies that filled it, and fail if it is unfinished or damaged.
    """
    with terminal.guarded(debug=debug) as outcome:
        try:
            found = graphferry.check(address, dst=dst)
        except graphferry.GraphferryError as error:
            _show_copies(error.report)
            raise
        _show_copies(found)
        models, populated = len(found.models), len(found.populated)
        print(f"OK: {address} has {models} models, {populated} of them with rows.")
    terminal.finish(outcome)


def _show_copies(report: graphferry.CheckReport) -> None:
    for it in report.copies:
        when = f"Finished at {it.finished}" if it.finished else f"Unfinished since {it.started}"
        lacks = f" It lacks rows: {it.lacks}." if it.lacks else ""
        print(terminal.printable(f"{when}: {it}.{lacks}"), flush=True)
