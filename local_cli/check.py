"""`graphferry check`."""

from contextlib import ExitStack

import click

from graph_copy.ends import end_at
from graph_core.endpoint import Endpoint
from local_cli import terminal


@click.command("check")
@click.argument("address")
@click.option("--dst", is_flag=True, help="Use DST_API_KEY, not SRC_API_KEY.")
@terminal.debug_option
def command(address: str, dst: bool, debug: bool) -> None:
    """Check that the graph at ADDRESS can be reached, takes the key, and exists."""
    with terminal.guarded(debug=debug) as outcome, ExitStack() as stack:
        end = end_at(address, "destination" if dst else "source").served(stack)
        graph = Endpoint.parse(end.endpoint).open()
        graph.check()
        models = graph.schema.models
        populated = sum(graph.exists([(name, {}) for name in models]))
        print(f"OK: {address} has {len(models)} models, {populated} of them with rows.")
    terminal.finish(outcome)
