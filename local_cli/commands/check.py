"""`graphferry check`, which checks that a graph answers and takes the key."""

from typing import Any

import click

import graphferry
from local_cli import terminal
from local_cli.dotted_flags import DottedCommand
from local_cli.shared_flags import as_options


@click.command("check", cls=DottedCommand)
@click.argument("address")
@click.option("--dst", is_flag=True, help="Use DST_API_KEY, not SRC_API_KEY.")
@terminal.debug_option
def command(address: str, dst: bool, debug: bool, **dotted: Any) -> None:
    """Check that the graph at ADDRESS can be reached, takes the key, and exists.

    Give headers and a private CA as `--src.headers.NAME VALUE` and `--src.ca_file FILE`.

    For a local graph, also show the copies that filled it, and fail if it is unfinished or damaged.
    """
    with terminal.guarded(debug=debug) as outcome:
        configs = {name: read() for name, read in as_options(dotted).items()}
        try:
            found = graphferry.check(address, dst=dst, **configs)
        except graphferry.GraphferryError as error:
            _show_copies(error.report)
            raise
        _show_copies(found)
        models, populated = len(found.models), len(found.populated)
        print(f"OK: {address} has {models} models, {populated} of them with rows.")
        if found.restriction:
            print(found.restriction)
    terminal.finish(outcome)


def _show_copies(report: graphferry.CheckReport) -> None:
    for it in report.copies:
        when = f"Finished at {it.finished}" if it.finished else f"Unfinished since {it.started}"
        lacks = f" It lacks rows: {it.lacks}." if it.lacks else ""
        print(terminal.printable(f"{when}: {it}.{lacks}"), flush=True)
