"""`graphferry copy`, which copies one graph to another."""

import sys
from typing import Any

import click

import graphferry
from local_cli import terminal
from local_cli.display.copy_progress import CopyDisplay
from local_cli.dotted_flags import DottedCommand
from local_cli.shared_flags import as_options, flags_of


@click.command("copy", cls=DottedCommand)
@click.argument("src")
@click.argument("dst")
@flags_of(graphferry.CopyOptions)
@terminal.debug_option
def command(src: str, dst: str, debug: bool, **flags: Any) -> None:
    """Copy the graph SRC to the graph DST.

    \b
    https://HOST/graphs/NAME  a Faros graph. Its key is SRC_API_KEY or DST_API_KEY,
                              or else FAROS_API_KEY
    hasura+https://HOST       Faros Community Edition, or any Hasura. Its admin secret is
                              SRC_API_KEY or DST_API_KEY, or else HASURA_ADMIN_SECRET
    PATH.db                   a local graph. A new one takes the source's schema
    PATH.jsonl                as SRC, a file of Airbyte messages, such as rejected rows
    NAME                      a graph that graphferry.yaml names

    A run that fails or is stopped goes on where it was when you run it again.
    """
    with terminal.guarded(debug=debug) as outcome, CopyDisplay() as display:
        options, output = as_options(flags), sys.stdout.buffer
        report = graphferry.copy(src, dst, progress=display.update, output=output, **options)
        outcome.code = report.exit_code
    display.summarize(outcome)
    terminal.finish(outcome)
