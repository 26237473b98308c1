"""`graphferry demo`."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, chdir
from itertools import groupby
from pathlib import Path

import click

from destination_graph.records.row_parser import RowParser
from graph_core.dialects.endpoint import Endpoint
from graph_core.errors import ConfigError, GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.local_graph.storage import graph_file
from graphferry.runner.address import end_at
from local_cli import terminal
from local_cli.commands import copy, demo_graph, diff

_PRODUCTION, _STAGING = "production.db", "staging.db"


@click.command("demo")
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@terminal.debug_option
def command(folder: Path | None, debug: bool) -> None:
    """Copy a sample graph, spoil the copy, find the damage and repair it.

    With FOLDER, production.db and staging.db are kept there for you to try things on.
    """
    with terminal.guarded(debug=debug) as outcome, tempfile.TemporaryDirectory() as scratch:
        home = folder or Path(scratch)
        if (home / _PRODUCTION).exists() or (home / _STAGING).exists():
            raise ConfigError(f"{home} already has a {_PRODUCTION} or {_STAGING}.")
        home.mkdir(parents=True, exist_ok=True)
        more = ["--debug"] * debug
        with chdir(home):
            graph_file.create(Path(_PRODUCTION), demo_graph.SCHEMA)
            _write(_PRODUCTION, demo_graph.records())
            _show(copy.command, *more)
            terminal.say(f"\n# In {_STAGING}, {demo_graph.DRIFT_IN_WORDS}.", "cyan")
            _write(_STAGING, demo_graph.DRIFT, deleting=demo_graph.LOST)
            _show(diff.command, *more, expect=diff.EXIT_DIFFERENT)
            terminal.say("")
            _show(copy.command, "--mirror", "--verify", *more)
    terminal.finish(outcome)


def _show(shown: click.Command, *flags: str, expect: int = 0) -> None:
    arguments = [_PRODUCTION, _STAGING, *flags]
    terminal.say(f"$ graphferry {shown.name} {' '.join(arguments)}", "bold cyan")
    try:
        shown.main(arguments)
    except SystemExit as ended:
        if ended.code == terminal.EXIT_INTERRUPTED:
            raise
        if ended.code != expect:
            raise GraphferryError(f"That exited with {ended.code}, not {expect}.") from None


def _write(path: str, records: Iterable[JsonObject], deleting: JsonObject | None = None) -> None:
    with ExitStack() as stack:
        graph = Endpoint.parse(end_at(path, "source").served(stack).endpoint).open()
        parser = RowParser(graph.schema, drop_unknown=False)
        rows = [
            parser.row(model, row | {"origin": "github"})
            for record in records
            for model, row in record.items()
        ]
        rows.sort(key=lambda row: graph.schema.order[row.model])
        for name, of_model in groupby(rows, lambda row: row.model):
            graph.write(graph.schema.models[name], list(of_model))
        for name, where in (deleting or {}).items():
            graph.delete(graph.schema.models[name], where, most=1)
