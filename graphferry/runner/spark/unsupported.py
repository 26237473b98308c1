"""Refuses what would not be right with several writers, or on other machines."""

from destination_graph.config import DestinationConfig
from destination_graph.privacy.exclude_and_redact import fields_by_model
from destination_graph.records.entries import OPERATIONS
from graph_core.dialects.interface import Staged
from graph_core.errors import ConfigError
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.plan import Run
from graphferry.runner.prepare import OpenConnector
from source_graphql.plan import bucket_of

_NO_FILES = "Spark's workers do not have this machine's files"
_NO_DELETING = "a bucket cannot remove a row that another bucket's rows still refer to"
_SOURCE_KEYS = {
    "query": ("--query", "buckets share out models, and a query reads one"),
    "subset": ("--subset", "a subset spans the models of all buckets"),
    "bucket_id": ("--src.bucket_id", "--buckets gives each task its own"),
    "bucket_total": ("--src.bucket_total", "--buckets sets it"),
}
_DESTINATION_KEYS = {
    "mirror": ("--mirror", _NO_DELETING),
    "dry_run": ("--dry-run", "a plan compares the whole graphs on this machine"),
}


def refusal(what: str, reason: str) -> ConfigError:
    return ConfigError(f"--engine spark cannot be used with {what}, because {reason}.")


def check_options(run: Run) -> None:
    assert run.destination
    if not isinstance(run.source, ConnectorSetup):
        raise refusal("a file of messages", _NO_FILES)
    for end, keys in ((run.source, _SOURCE_KEYS), (run.destination, _DESTINATION_KEYS)):
        if end.file:
            raise refusal(f"the local graph {end.file}", _NO_FILES)
        for key, why in keys.items():
            if end.config.get(key) not in (None, False):
                raise refusal(*why)
    if run.full_refresh:
        raise refusal("--full-refresh", _NO_DELETING)
    expression = str(run.destination.config.get("jsonata_expression"))
    if made := [name for name in OPERATIONS if f"__{name}" in expression]:
        raise refusal(
            f"a --transform that makes __{made[0]} records",
            "their result depends on the order in which models are written",
        )


def check_graphs(source: OpenConnector, target: OpenConnector, total: int) -> None:
    assert source.graph
    assert target.graph
    if isinstance(target.graph, Staged):
        raise refusal("a V1 destination", "it takes one writer at a time")
    if source.graph.instance == target.graph.instance:
        raise refusal("one graph at both ends", "a bucket would read what another has written")
    config, schema = DestinationConfig.parse(target.end.config), target.graph.schema
    for name, fields in fields_by_model(config.redact_fields_map, schema).items():
        if not fields.isdisjoint(schema.model(name).key):
            raise refusal("a key in redact_fields_map", "no bucket could tell that two rows merge")
    buckets = {model.name: bucket_of(model.name, total) for model in source.models or ()}
    for name in sorted(buckets.keys() & schema.models.keys()):
        for link in schema.models[name].foreign_keys:
            if buckets.get(link.model, buckets[name]) != buckets[name]:
                raise refusal(
                    f"the table {name}",
                    f"its rows need those of {link.model}, which another bucket would write",
                )
