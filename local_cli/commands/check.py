"""`graphferry check`."""

from contextlib import ExitStack

import click

from graph_core.dialects.endpoint import Endpoint
from graphferry.local_graph.storage import graph_file
from graphferry.local_graph.storage.copy_history import Copy
from graphferry.runner.address import end_at
from local_cli import terminal


@click.command("check")
@click.argument("address")
@click.option("--dst", is_flag=True, help="Use DST_API_KEY, not SRC_API_KEY.")
@terminal.debug_option
def command(address: str, dst: bool, debug: bool) -> None:
    """Check that the graph at ADDRESS can be reached, takes the key, and exists.

    For a local graph, also show the copies that filled it, and fail if it is unfinished or damaged.
    """
    with terminal.guarded(debug=debug) as outcome, ExitStack() as stack:
        end = end_at(address, "destination" if dst else "source")
        for copy in graph_file.read_header(end.file).copies if end.file else ():
            print(terminal.printable(_line(copy)), flush=True)
        graph = Endpoint.parse(end.served(stack).endpoint).open()
        graph.check()
        models = graph.schema.models
        populated = sum(graph.exists([(name, {}) for name in models]))
        print(f"OK: {address} has {len(models)} models, {populated} of them with rows.")
    terminal.finish(outcome)


def _line(copy: Copy) -> str:
    when = f"Finished at {copy.finished}" if copy.finished else f"Unfinished since {copy.started}"
    return f"{when}: {copy}." + (f" It lacks rows: {copy.lacks}." if copy.lacks else "")
