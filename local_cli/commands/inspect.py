"""`graphferry inspect`, which shows what a graph holds."""

import sys
from typing import Any

import click

import graphferry
from graphferry.runner import from_dotted, own_spec
from local_cli import terminal
from local_cli.display import inspection
from local_cli.dotted_flags import DottedCommand


@click.command("inspect", cls=DottedCommand)
@click.argument("address")
@click.argument("model", required=False)
@click.option("--rows", type=int, metavar="N", help="Show this many rows. 3 of a MODEL by default.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--diagram", is_flag=True, help="Print a Mermaid diagram.")
@terminal.debug_option
def command(
    address: str, model: str | None, as_json: bool, diagram: bool, debug: bool, **flags: Any
) -> None:
    """List the models that have rows in the graph at ADDRESS, with counts, keys and references.

    With MODEL, show its fields and its first rows, unmasked. Give headers and a private CA as
    `--src.headers.NAME VALUE` and `--src.ca_file FILE`.
    """
    if diagram and (as_json or flags["rows"]):
        raise click.UsageError("--diagram cannot be used with --json or --rows.")
    if flags["dst_values"]:
        raise click.UsageError("inspect reads a graph, so its settings start with --src.")
    with terminal.guarded(debug=debug) as outcome:
        config = from_dotted(flags["src_values"], own_spec("source"))
        rows = 0 if diagram else flags["rows"]
        report = graphferry.inspect(address, model, rows=rows, src_config=config)
        if as_json or diagram:
            text = graphferry.to_mermaid(report) if diagram else f"{report.to_json()}\n"
            sys.stdout.buffer.write(text.encode())
        else:
            (inspection.show_model if model else inspection.show_graph)(report)
        sys.stdout.flush()
        if report.restriction:
            terminal.say(report.restriction, "yellow")
    terminal.finish(outcome)
