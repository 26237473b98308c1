"""Notes what a run was asked to do, without any secret or any value of a row."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from destination_graph import DestinationConfig, MaskFile
from graph_core.dialects.endpoint import Endpoint
from graph_core.dialects.interface import Graph, restriction_of
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Schema
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.connector_config import is_secret
from graphferry.runner.copy_options import CopyOptions
from graphferry.runner.plan import Run
from graphferry.runner.tracker import Tracker

WITHHELD = "(withheld)"
# Any other text may be a key, a header or a condition on someone's name.
_SHOWN_TEXTS = {
    *("models", "models_filter", "exclude_models", "cursor_field", "engine", "format"),
    "unknown",
    *("origin", "map_origin", "keep_origin", "keep_origins", "replace_origin_map"),
    *("graphql_api", "edition", "result_model", "unknown_fields", "invalid_record_strategy"),
    *("model", "delimiter", "charset", "decimal_separator", "date_format", "timestamp_format"),
}
_TEXTS = {
    "query": "query",
    "subset": "subset",
    "transform": "jsonata_expression",
    "mask": "mask",
    "mutation": "mutation",
}
"""The options that name a file, each with the config key that gets its text."""


class Request(NamedTuple):
    """A run's addresses and options, as the user gave them."""

    source: str
    destination: str
    options: CopyOptions


def note_request(tracker: Tracker, asked: Request | None) -> None:
    """Notes what is known before planning, which may fail."""
    tracker.release = version("graphferry")
    if asked:
        tracker.source, tracker.destination = map(_without_secrets, asked[:2])
        tracker.is_dry_run, tracker.options = asked.options.dry_run, dict(_options(asked.options))


def _without_secrets(address: str) -> str:
    """A URL may have been refused for the password or the query in it."""
    return WITHHELD if re.search(r"(?s)://.*[@?#]", address) else address


def note_run(tracker: Tracker, run: Run) -> None:
    tracker.source = run.loaded.address if run.loaded else _address(run.source)
    tracker.destination = run.exported.address if run.exported else _address(run.destination)
    tracker.is_dry_run = run.wants_plan
    configs = {side: it.config for side, it in _setups(run).items() if it.connector.is_ours}
    tracker.options = dict(_options(run.options, **configs))
    tracker.sha256 = dict(_digests(run))


def note_masks(tracker: Tracker, config: DestinationConfig, schema: Schema) -> None:
    if config.mask is not None:
        tracker.masks = MaskFile(config, schema).kinds


def note_restrictions(tracker: Tracker, *graphs: Graph | Path | None) -> None:
    found = (restriction_of(graph) for graph in graphs if not isinstance(graph, Path))
    tracker.restrictions = list(dict.fromkeys(filter(None, found)))


def _address(setup: ConnectorSetup | Path | None) -> str | None:
    if not isinstance(setup, ConnectorSetup):
        return str(setup) if setup else None
    if setup.file:
        return str(setup.file.resolve())
    if setup.connector.is_ours:
        with suppress(ConfigError):  # The run is about to say what is wrong.
            known = {k: v for k, v in setup.endpoint.items() if k in Endpoint.model_fields}
            return Endpoint.parse(known).address
    return None


def _setups(run: Run) -> dict[str, ConnectorSetup]:
    sides = {"src": run.source, "dst": run.destination}
    return {side: setup for side, setup in sides.items() if isinstance(setup, ConnectorSetup)}


def _options(options: CopyOptions | None, **configs: JsonObject) -> Iterator[tuple[str, Any]]:
    """Yields the options that are not at their defaults. The `--src` form has only configs."""
    if options:
        for name, value in options:
            if name in ("src_config", "dst_config"):
                configs[name.removesuffix("_config")] = {} if callable(value) else value
            elif value != type(options).model_fields[name].default and name != "report":
                yield name, _shown(name, value)
    for side, config in configs.items():
        yield from _dotted(side, config)


def _dotted(prefix: str, config: JsonObject) -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        if name == "edition_configs" and type(value) is dict:
            yield from _dotted(f"{prefix}.{name}", value)
        else:
            yield f"{prefix}.{name}", _shown(name, value)


def _shown(name: str, value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_shown(name, item) for item in value]
    if isinstance(value, Path):
        return str(value)
    is_number = isinstance(value, int | float) and not is_secret(name, {})
    return value if is_number or name in _SHOWN_TEXTS else WITHHELD


def _digests(run: Run) -> Iterator[tuple[str, str]]:
    """Yields the digest of each text as the run read it, under its file's name if it has one."""
    for config in (it.config for it in _setups(run).values() if it.connector.is_ours):
        for option, key in _TEXTS.items():
            name = config.get(f"{key}_name") or getattr(run.options, option, None) or key
            more = config.get(f"more_{key}s")
            for file, text in [
                (name, config.get(key)),
                *(more.items() if type(more) is dict else ()),
            ]:
                if type(text) is str:
                    yield str(file), hashlib.sha256(text.encode(errors="replace")).hexdigest()
