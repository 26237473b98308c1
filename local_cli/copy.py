"""`graphferry copy`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from graph_copy import commands
from graph_copy.connectors import DESTINATION, SOURCE
from graph_copy.container_options import ContainerOptions
from graph_copy.ends import OURS, End, Side, end_at
from graph_copy.images import Images
from graph_copy.plan import Run
from graph_copy.settings import from_dotted, merge
from graph_copy.workspace import Workspace
from graph_core import files
from graph_core.errors import ConfigError
from graph_core.exact_json import Object
from graph_core.http import MAX_JOBS
from local_cli import runs, terminal
from local_cli.dotted import DottedCommand

_MESSAGE_FILES = (".jsonl", ".ndjson")


@click.command("copy", cls=DottedCommand)
@click.argument("src")
@click.argument("dst")
@click.option("--models", metavar="A,B", multiple=True, help="Copy only these models.")
@click.option("--exclude-models", metavar="A,B", multiple=True, help="Leave these models out.")
@click.option("--query", type=runs.FILE, help="Copy the rows of this GraphQL query.")
@click.option("--transform", type=runs.FILE, help="Pass each record through this JSONata.")
@click.option("--origin", metavar="NAME", help="Give every row this origin.")
@click.option("--map-origin", metavar="A=B", multiple=True, help="Replace the origin A with B.")
@click.option("--drop-unknown", is_flag=True, help="Leave out fields that the destination lacks.")
@click.option("--skip-invalid", is_flag=True, help="Save bad rows to a file, go on, and exit 3.")
@click.option(
    "--max-delete", type=click.IntRange(0), metavar="N", help="Let one deletion remove N rows."
)
@runs.create_option
@runs.state_option
@runs.full_refresh_option
@click.option(
    "--jobs", type=click.IntRange(1, MAX_JOBS), metavar="N", help="The most requests in flight."
)
@click.option("--dry-run", is_flag=True, help="Check every row and show examples; write nothing.")
@runs.containers_option
@runs.report_option
@terminal.debug_option
def command(**flags: Any) -> None:
    """Copy the graph SRC to the graph DST.

    \b
    https://HOST/graphs/NAME  a Faros graph. Its key is SRC_API_KEY or DST_API_KEY,
                              or else FAROS_API_KEY
    hasura+https://HOST       Faros Community Edition, or any Hasura. Its admin secret is
                              SRC_API_KEY or DST_API_KEY, or else HASURA_ADMIN_SECRET
    PATH.db                   a local graph. A new one takes the source's schema
    PATH.jsonl                as SRC, a file of Airbyte messages, such as rejected rows

    A run that fails or is stopped goes on where it was when you run it again.
    """
    outcome = runs.perform(
        lambda workspace: _run(flags, workspace), report_path=flags["report"], debug=flags["debug"]
    )
    terminal.finish(outcome)


def _run(flags: Object, workspace: Workspace) -> Run:
    dotted_source = from_dotted(flags["src_values"], commands.spec(SOURCE, workspace, "source"))
    dotted_target = from_dotted(
        flags["dst_values"], commands.spec(DESTINATION, workspace, "destination")
    )
    source = _joined(_source_settings(flags), dotted_source, "src")
    target = _joined(_destination_settings(flags), dotted_target, "dst")
    is_replay = Path(flags["src"]).suffix.lower() in _MESSAGE_FILES and "://" not in flags["src"]
    if is_replay and (source or flags["state"]):
        raise ConfigError("A file of messages is replayed whole, with no selection or state.")
    defaults = {"result_model": "Flat", "compress_state": False}
    images = Images(workspace)

    def end(address: str, side: Side, config: Object) -> End:
        found = end_at(address, side, config)
        if not flags["containers"]:
            return found
        return replace(found, connector=images.ours(OURS[side], ContainerOptions()))

    return Run(
        source=Path(flags["src"]) if is_replay else end(flags["src"], "source", defaults | source),
        destination=end(flags["dst"], "destination", {"log_records": False} | target),
        state=flags["state"],
        is_incremental=flags["state"] is not None,
        full_refresh=flags["full_refresh"],
        create=flags["create"],
    )


def _source_settings(flags: Object) -> Object:
    settings: Object = {}
    for flag, key in (("models", "models_filter"), ("exclude_models", "exclude_models")):
        if flags[flag]:
            settings[key] = ",".join(flags[flag]).replace(",", " ").split()
            if not settings[key]:
                raise ConfigError(f"--{flag.replace('_', '-')} names no model.")
    if flags["query"]:
        settings["query"] = files.read_text(flags["query"])
    return settings


def _destination_settings(flags: Object) -> Object:
    settings = {key: flags[key] for key in ("max_delete", "jobs") if flags[key] is not None}
    if flags["transform"]:
        settings["jsonata_expression"] = files.read_text(flags["transform"])
        settings["jsonata_mode"] = "OVERRIDE"
    if flags["origin"] is not None:
        if flags["map_origin"]:
            raise ConfigError("--origin gives every row one origin, so --map-origin has no use.")
        settings |= {"origin": flags["origin"], "accept_input_records_origin": False}
    if flags["map_origin"]:
        settings["replace_origin_map"] = dict(map(_origin_pair, flags["map_origin"]))
    if flags["drop_unknown"]:
        settings["unknown_fields"] = "drop"
    if flags["skip_invalid"]:
        settings["invalid_record_strategy"] = "SKIP"
    if flags["dry_run"]:
        settings["dry_run"] = True
    return settings


def _origin_pair(text: str) -> tuple[str, str]:
    old, _, new = text.partition("=")
    if not (old and new):
        raise ConfigError(f"--map-origin takes OLD=NEW, not {text}.")
    return old, new


def _joined(from_flags: Object, dotted: Object, side: str) -> Object:
    for key in from_flags.keys() & dotted.keys():
        if from_flags[key] != dotted[key]:
            raise ConfigError(f"--{side}.{key} contradicts another flag. Give it once.")
    return merge(from_flags, dotted)
