"""`graphferry demo`, which copies a sample graph, spoils the copy and repairs it."""

import tempfile
from contextlib import chdir
from pathlib import Path

import click

from graphferry import ConfigError, GraphferryError, create_sample, spoil_sample
from local_cli import terminal
from local_cli.commands import copy, diff

_PRODUCTION, _STAGING = "production.db", "staging.db"


@click.command("demo")
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@terminal.debug_option
def command(folder: Path | None, debug: bool) -> None:
    """Copy a sample graph, spoil the copy, find the damage and repair it.

    With FOLDER, production.db and staging.db are kept there for you to try things on.
    """
    with terminal.guarded(debug=debug) as outcome, tempfile.TemporaryDirectory() as scratch:
        home = folder.expanduser() if folder else Path(scratch)
        if (home / _PRODUCTION).exists() or (home / _STAGING).exists():
            raise ConfigError(f"{home} already has a {_PRODUCTION} or {_STAGING}.")
        home.mkdir(parents=True, exist_ok=True)
        more = ["--debug"] * debug
        with chdir(home):
            create_sample(_PRODUCTION)
            _show(copy.command, *more)
            terminal.say(f"\n# In {_STAGING}, {spoil_sample(_STAGING)}.", "cyan")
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
