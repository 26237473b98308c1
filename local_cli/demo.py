"""`graphferry demo`."""

import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import click

from destination_graph.row_parser import RowParser
from graph_copy.ends import end_at
from graph_copy.plan import Run
from graph_core import exact_json
from graph_core.endpoint import Endpoint
from graph_core.errors import ConfigError, GraphferryError
from graph_core.graph import Graph, Span
from local_cli import runs, sample, terminal
from local_graph import store


@click.command("demo")
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@terminal.debug_option
def command(folder: Path | None, debug: bool) -> None:
    """Make a sample graph, copy it, and compare the two.

    With FOLDER, production.db and staging.db are kept there for you to try things on.
    """
    with terminal.guarded(debug=debug) as outcome, tempfile.TemporaryDirectory() as scratch:
        home = folder or Path(scratch)
        production, staging = home / "production.db", home / "staging.db"
        if production.exists() or staging.exists():
            raise ConfigError(f"{home} already has a production.db or staging.db.")
        home.mkdir(parents=True, exist_ok=True)
        _make_sample(production)
        terminal.say("$ graphferry copy production.db staging.db", "bold cyan")
        run = Run(
            source=end_at(str(production), "source"),
            destination=end_at(str(staging), "destination"),
            state=Path(scratch, "state.json"),
        )
        if (copied := runs.perform(lambda _: run, report_path=None, debug=debug)).code:
            terminal.finish(copied)
        before, after = _contents(production), _contents(staging)
        if before != after:
            raise GraphferryError(f"{(before - after).total()} rows did not arrive as they were.")
        print(f"The graphs are equal: {before.total():,} rows, compared field by field.")
    terminal.finish(outcome)


def _opened(path: Path, stack: ExitStack) -> Graph:
    return Endpoint.parse(end_at(str(path), "source").served(stack).endpoint).open()


def _make_sample(path: Path) -> None:
    store.create(path, sample.SCHEMA)
    with ExitStack() as stack:
        graph = _opened(path, stack)
        parser = RowParser(graph.schema, drop_unknown=False)
        rows = [
            parser.row(model, row | {"origin": "github"})
            for record in sample.records()
            for model, row in record.items()
        ]
        for name in graph.schema.order:
            graph.write(graph.schema.models[name], [row for row in rows if row.model == name])


def _contents(path: Path) -> Counter[bytes]:
    with ExitStack() as stack:
        graph = _opened(path, stack)
        return Counter(
            exact_json.encode_sorted([model.name, row | {"id": None}])
            for model in graph.schema.models.values()
            for page in graph.scan(model).pages(Span())
            for row in page.rows
        )
