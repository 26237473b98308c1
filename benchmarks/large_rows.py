"""Copies and compares files of large rows, and prints the memory that each command takes."""

import os
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.measure import measure
from graph_core.airbyte import messages
from graphferry.demo_graph import SCHEMA
from graphferry.local_graph.storage import graph_file

GRAPHFERRY = str(Path(sys.executable).with_name("graphferry"))


@click.command(context_settings={"show_default": True})
@click.option(
    "--case",
    "cases",
    type=(int, float),
    metavar="ROWS MB",
    multiple=True,
    default=[(300, 1), (3000, 1), (10, 30)],
    help="So many rows, each of this size. The disk under TMPDIR must hold them six times.",
)
def main(cases: list[tuple[int, float]]) -> None:
    click.echo("| Rows | Command | CPU, s | Memory, MB |\n|---|---|---:|---:|")
    for rows, megabytes in cases:
        for command, cost in costs(rows, int(megabytes * 1e6)).items():
            figures = f"{cost['CPU s']:.1f} | {cost['memory MB']:.0f}"
            click.echo(f"| {rows:,} of {megabytes:g} MB | `{command}` | {figures} |")


def costs(rows: int, size: int) -> dict[str, dict[str, float]]:
    """`diff` follows `copy`, and fails unless the graphs are equal."""
    with tempfile.TemporaryDirectory() as folder:
        _fill(Path(folder), rows, size)
        Path(folder, "all.yaml").write_text("vcs_User: {source: {_eq: GitHub}}")
        return {
            name: measure([GRAPHFERRY, *name.split(), "a.db", "b.db"], os.environ, Path(folder))
            for name in ("copy", "diff", "diff --subset all.yaml")
        }


def _fill(folder: Path, rows: int, size: int) -> None:
    graph_file.create(folder / "a.db", SCHEMA)
    with (records := folder / "rows.jsonl").open("wb") as file:
        output = messages.Output(file)
        for n in range(rows):
            row = {"source": "GitHub", "uid": f"dev{n}", "name": os.urandom(size // 2).hex()}
            output.send(messages.record(messages.GRAPH_STREAM, {"vcs_User": row}, 0))
    measure([GRAPHFERRY, "copy", records.name, "a.db"], os.environ, folder)
    records.unlink()


if __name__ == "__main__":
    main()
