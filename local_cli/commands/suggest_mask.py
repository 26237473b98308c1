"""`graphferry suggest-mask`, which writes a mask file for a graph."""

import sys

import click

import graphferry
from local_cli import terminal


@click.command("suggest-mask")
@click.argument("address")
@click.option(
    "--rows",
    type=click.IntRange(min=1),
    default=2000,
    show_default=True,
    metavar="N",
    help="How many rows of each model to sample.",
)
@terminal.debug_option
def command(address: str, rows: int, debug: bool) -> None:
    """Sample the graph at ADDRESS, and write a mask file for it to standard output.

    The file passes --mask-strict, gives a reason for each entry, and shows no sampled value. What
    may be personal is masked. Read it before you use it, above all each `keep`.
    """
    with terminal.guarded(debug=debug) as outcome:
        sys.stdout.buffer.write(graphferry.suggest_mask(address, rows=rows).encode())
        sys.stdout.buffer.flush()
    terminal.finish(outcome)
