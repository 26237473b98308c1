"""The entry point. A command's module is imported only when it runs, so that help is instant."""

import ctypes
import gc
import sys
from contextlib import suppress
from difflib import get_close_matches
from importlib import import_module

import click

from local_cli.dotted_flags import DottedCommand
from local_cli.repeated_flags import refuse_repeats

_M_ARENA_MAX = -8
_COMMANDS = {
    "copy": "Copy one graph to another.",
    "diff": "Compare a graph with what a copy would write there.",
    "run": "Run a job of graphferry.yaml.",
    "status": "Show how far a replica is behind its source.",
    "inspect": "Show a graph's models, counts and references, or a model's rows.",
    "check": "Check that a graph is there and takes the key.",
    "suggest-mask": "Sample a graph, and write a mask file for its personal data.",
    "export": "Write a graph to CSV, JSON Lines or Parquet files.",
    "load": "Write the rows of such files, or of a spreadsheet's CSV, to a graph.",
    "serve": "Serve a local graph over HTTP.",
    "salvage": "Save the rows of an unfinished or damaged local graph.",
    "import": "Load, seed or reset a GraphQL service from YAML files.",
    "migrate": "Move rows between databases, files and graphs, with SQL.",
    "service": "Run migrations and copies on a schedule, behind a REST API.",
    "generate-config": "Write a template for --config-file.",
    "demo": "Copy a sample graph, spoil the copy, find the damage and repair it.",
}
_MODULES = {"import": "commands.import_job", "generate-config": "airbyte_local.generate_config"}
_OWN_FLAGS = ("-h", "--help", "-v", "--version")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = _MODULES.get(cmd_name, f"commands.{cmd_name.replace('-', '_')}")
        command: click.Command = import_module(f"local_cli.{module}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and (close := get_close_matches(args[0].lower(), _COMMANDS, 1)):
            ctx.fail(f"There is no command {args[0]}. Did you mean {close[0]}?")
        name, command, rest = super().resolve_command(ctx, args)
        # A dotted command does this itself, once it has taken its own flags off.
        if command and not isinstance(command, DottedCommand) and not ctx.resilient_parsing:
            refuse_repeats(command, click.Context(command, ctx, name), rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))


@click.group(
    "graphferry",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="`graphferry --src … --dst …` takes airbyte-local's flags: `graphferry --src --help`.",
)
@click.version_option(None, "-v", "--version", package_name="graphferry")
def graphferry() -> None:
    """Copy one GraphQL graph to another, exactly. Exit 0 means that everything arrived."""


def main() -> None:
    gc.set_threshold(200_000)  # A comparison holds pages of rows: many objects, and no cycles.
    # Or glibc keeps a heap for each thread, and each of them grows to its own peak in a long run.
    with suppress(AttributeError):  # Other C libraries have no such setting.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    arguments = sys.argv[1:]
    if arguments and arguments[0].startswith("-") and arguments[0] not in _OWN_FLAGS:
        import_module("local_cli.airbyte_local.command").main(arguments)
    else:
        graphferry(prog_name="graphferry")
