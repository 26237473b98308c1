"""`graphferry serve`, which serves a local graph over HTTP."""

import os
import signal
from contextlib import suppress

import click

import graphferry
from local_cli import terminal

_KEY_VARIABLE = "GRAPHFERRY_SERVE_KEY"


@click.command("serve")
@click.argument("file")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
@terminal.debug_option
def command(file: str, port: int, debug: bool) -> None:
    """Serve the local graph FILE over the Faros V2 API, on this machine only, until Ctrl-C.

    Prints the graph's address. Its key is GRAPHFERRY_SERVE_KEY, or else a new one, also printed.
    A protected graph is served for reading only.
    """
    given = os.environ.get(_KEY_VARIABLE, "").strip()
    with (
        terminal.guarded(debug=debug) as outcome,
        graphferry.serve(file, key=given or None, port=port) as served,
    ):
        print(served.address + ("" if given else f"\nkey: {served.key}"), flush=True)
        with suppress(KeyboardInterrupt):
            signal.pause()
    terminal.finish(outcome)
