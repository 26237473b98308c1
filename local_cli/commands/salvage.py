"""`graphferry salvage`, which saves the rows of an unfinished or damaged local graph."""

from pathlib import Path

import click

import graphferry
from local_cli import terminal


@click.command("salvage")
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@terminal.debug_option
def command(file: Path, new: Path, debug: bool) -> None:
    """Save the rows that can be read from an unfinished or damaged local graph.

    FILE is left as it is. NEW can be copied from, and remembers that it may lack rows.
    """
    with terminal.guarded(debug=debug) as outcome:
        found = graphferry.salvage(file, new)
        print(f"Read {found.rows.total():,} rows of {file} into {new}.")
        if found.damaged:
            print(f"Rows may be missing or changed in: {', '.join(sorted(found.damaged))}.")
        for model, count in sorted(found.broken.items()):
            print(f"{count:,} rows of {model} refer to a lost row, and keep at most their keys.")
    terminal.finish(outcome)
