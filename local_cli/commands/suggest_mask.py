"""`graphferry suggest-mask`, which writes a mask file for a graph."""

import sys
from typing import Any

import click

import graphferry
from graphferry.runner import from_dotted, own_spec
from local_cli import terminal
from local_cli.dotted_flags import DottedCommand


@click.command("suggest-mask", cls=DottedCommand)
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
def command(address: str, rows: int, debug: bool, **dotted: Any) -> None:
    """Sample the graph at ADDRESS, and write a mask file for it to standard output.

    The file passes --mask-strict, gives a reason for each entry, and shows no sampled value. What
    may be personal is masked. Read it before you use it, above all each `keep`.
    """
    if dotted["dst_values"]:
        raise click.UsageError("suggest-mask reads a graph, so its settings start with --src.")
    with terminal.guarded(debug=debug) as outcome:
        config = from_dotted(dotted["src_values"], own_spec("source"))
        mask = graphferry.suggest_mask(address, rows=rows, src_config=config)
        sys.stdout.buffer.write(mask.encode())
        sys.stdout.buffer.flush()
    terminal.finish(outcome)
