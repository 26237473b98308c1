"""The flags that say which rows a copy writes, and how. `copy` and `diff` share them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from destination_graph.config import MASK_KEY_VARIABLE
from graph_core.config import files
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.http.client import MAX_JOBS
from graphferry.runner.address import ConnectorSetup, end_at
from graphferry.runner.connector_config import from_dotted, merge
from graphferry.runner.processes import spec_check_discover
from graphferry.runner.processes.connector import DESTINATION, SOURCE
from graphferry.runner.processes.workspace import Workspace
from local_cli.shared_flags import FILE

Command = TypeVar("Command", bound=Callable[..., Any])

_MESSAGE_FILES = (".jsonl", ".ndjson")
_OPTIONS = (
    click.argument("src"),
    click.argument("dst"),
    click.option("--models", metavar="A,B", multiple=True, help="Take only these models."),
    click.option("--exclude-models", metavar="A,B", multiple=True, help="Leave these models out."),
    click.option("--query", type=FILE, help="Take the rows of this GraphQL query."),
    click.option(
        "--subset", type=FILE, multiple=True, help="Take this YAML's rows and what they refer to."
    ),
    click.option("--with-referrers", is_flag=True, help="Add the rows that refer to those chosen."),
    click.option("--transform", type=FILE, help="Pass each record through this JSONata."),
    click.option(
        "--mask",
        type=FILE,
        multiple=True,
        help=f"Mask this YAML's fields under {MASK_KEY_VARIABLE}.",
    ),
    click.option("--mask-strict", is_flag=True, help="Refuse text that the mask does not list."),
    click.option("--origin", metavar="NAME", help="Give every row this origin."),
    click.option("--map-origin", metavar="A=B", multiple=True, help="Replace the origin A with B."),
    click.option(
        "--drop-unknown", is_flag=True, help="Leave out fields that the destination lacks."
    ),
    click.option(
        "--skip-invalid", is_flag=True, help="Go on past bad rows. A copy saves them, and exits 3."
    ),
    click.option(
        "--allow-empty",
        is_flag=True,
        help="Pass a comparison in which a subset, query or transform gives no row.",
    ),
    click.option(
        "--jobs",
        type=click.IntRange(1, 2 * MAX_JOBS),
        metavar="N",
        help="The most requests in flight: half for each graph, but at least one. 8 by default.",
    ),
)
keep_origin_option = click.option(
    "--keep-origin", metavar="NAME", multiple=True, help="A mirror leaves this origin's rows."
)


def options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def ends(
    flags: JsonObject, workspace: Workspace, more: JsonObject
) -> tuple[ConnectorSetup | Path, ConnectorSetup]:
    """`more` has the destination's settings from a command's own flags."""
    dotted_source = from_dotted(
        flags["src_values"], spec_check_discover.spec(SOURCE, workspace, "source")
    )
    dotted_target = from_dotted(
        flags["dst_values"], spec_check_discover.spec(DESTINATION, workspace, "destination")
    )
    source = _joined(_source_settings(flags), dotted_source, "src")
    target = _joined(_destination_settings(flags) | more, dotted_target, "dst")
    is_replay = Path(flags["src"]).suffix.lower() in _MESSAGE_FILES and "://" not in flags["src"]
    if is_replay and (source or flags.get("state")):
        raise ConfigError("A file of messages is replayed whole, with no selection or state.")
    if jobs := flags["jobs"]:
        source = _joined(source, {"jobs": max(jobs // 2, 1)}, "src")
        target = _joined(target, {"jobs": jobs - jobs // 2}, "dst")
    # Where other buckets write too, an expression's rows may land in any of their models.
    if target.get("mirror") and source.get("bucket_total", 1) == 1:
        target = {"jsonata_destination_models": ["*"]} | target
    defaults = {"result_model": "Flat", "compress_state": False}
    return (
        Path(flags["src"]) if is_replay else end_at(flags["src"], "source", defaults | source),
        end_at(flags["dst"], "destination", {"log_records": False} | target),
    )


def _source_settings(flags: JsonObject) -> JsonObject:
    settings: JsonObject = {}
    for flag, key in (("models", "models_filter"), ("exclude_models", "exclude_models")):
        if flags[flag]:
            settings[key] = ",".join(flags[flag]).replace(",", " ").split()
            if not settings[key]:
                raise ConfigError(f"--{flag.replace('_', '-')} names no model.")
    if flags["query"]:
        settings["query"] = files.read_text(flags["query"])
    if flags["subset"]:
        settings |= _yaml_settings("subset", flags["subset"])
    if flags["with_referrers"]:
        settings["subset_referrers"] = True
    return settings


def _destination_settings(flags: JsonObject) -> JsonObject:
    settings: JsonObject = {}
    if flags["transform"]:
        settings["jsonata_expression"] = files.read_text(flags["transform"])
        settings["jsonata_mode"] = "OVERRIDE"
    if flags["mask"]:
        settings |= _yaml_settings("mask", flags["mask"])
    if flags["mask_strict"]:
        settings["mask_strict"] = True
    if flags["origin"] is not None:
        if flags["map_origin"]:
            raise ConfigError("--origin gives every row one origin, so --map-origin has no use.")
        settings |= {"origin": flags["origin"], "accept_input_records_origin": False}
    if flags["map_origin"]:
        settings["replace_origin_map"] = _origin_map(flags["map_origin"])
    if flags.get("keep_origin"):
        settings["keep_origins"] = list(flags["keep_origin"])
    if flags["drop_unknown"]:
        settings["unknown_fields"] = "drop"
    if flags["skip_invalid"]:
        settings["invalid_record_strategy"] = "SKIP"
    return settings


def _yaml_settings(key: str, paths: Sequence[Path]) -> JsonObject:
    first, *others = dict.fromkeys(paths)
    settings: JsonObject = {key: files.read_text(first), f"{key}_name": str(first)}
    if others:
        settings[f"more_{key}s"] = {str(path): files.read_text(path) for path in others}
    return settings


def _origin_map(pairs: Sequence[str]) -> dict[str, str]:
    replacements: dict[str, str] = {}
    for text in pairs:
        old, _, new = text.partition("=")
        if not (old and new):
            raise ConfigError(f"--map-origin takes OLD=NEW, not {text}.")
        if replacements.setdefault(old, new) != new:
            raise ConfigError(f"--map-origin maps {old} to both {replacements[old]} and {new}.")
    return replacements


def _joined(from_flags: JsonObject, dotted: JsonObject, side: str) -> JsonObject:
    for key in from_flags.keys() & dotted.keys():
        if from_flags[key] != dotted[key]:
            raise ConfigError(f"--{side}.{key} contradicts another flag. Give it once.")
    return merge(from_flags, dotted)
