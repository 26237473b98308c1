"""Chooses what to read, and in which order."""

import hashlib
from collections.abc import Callable, Collection
from functools import cached_property, partial

from graph_core.dialects.endpoint import scan_v1_query
from graph_core.dialects.interface import Graph, Resumable, Scan, Trimmable, restriction_of
from graph_core.errors import ConfigError
from graph_core.model.schema import Model, Schema
from source_graphql.config import SourceConfig
from source_graphql.query_dependencies import reads_other_rows


class Read:
    """A planned read of one model. Its scan is built on demand, since most models are empty."""

    def __init__(
        self, model: Model, state_key: str, build_scan: Callable[[], Scan], *, joins: bool = False
    ) -> None:
        self.model, self.state_key, self._build_scan = model, state_key, build_scan
        self.joins = joins
        """The query also reads other rows, whose changes do not move the model's cursor."""

    @classmethod
    def of_model(cls, graph: Graph, model: Model, *, keys_only: bool = False) -> "Read":
        """Plans a read of all the model's rows, with a generated query."""
        return cls(model, model.name, partial(_keyed_scan, graph, model, keys_only=keys_only))

    @cached_property
    def scan(self) -> Scan:
        return self._build_scan()

    def trimmed(self, unused: Collection[str]) -> "Read":
        """Plans the same read for rows that will only be encoded, as in `Trimmable`."""

        def build_scan() -> Scan:
            return self.scan.trimmed(unused) if isinstance(self.scan, Trimmable) else self.scan

        return Read(self.model, self.state_key, build_scan, joins=self.joins)


def plan_reads(config: SourceConfig, graph: Graph) -> list[Read]:
    """Returns one read for each selected model, or a single read for the config's query."""
    models = selected_models(config, graph.schema)
    if config.query is None:
        return [Read.of_model(graph, model) for model in models]
    if config.adapt_v1_query and config.legacy_v1_schema:
        scan, sent = scan_v1_query(graph, config.query, config.legacy_v1_schema)
    else:
        scan, sent = graph.scan_query(config.query), config.query
    model = graph.schema.models[scan.model]
    if model not in models:
        raise ConfigError(f"The query reads {model.name}, which the choice of models leaves out.")
    # An API's query says itself, with $since, which changes matter.
    joins = not isinstance(scan, Resumable) and reads_other_rows(graph, sent)
    return [Read(model, _md5(config.query), lambda: scan, joins=joins)]


def selected_models(config: SourceConfig, schema: Schema) -> list[Model]:
    """Applies the model filters and the bucket.

    Referenced models come first, so that the destination creates few rows from a key alone.
    """
    excluded = set(config.exclude_models).difference(
        schema.views, schema.covered, schema.unreadable
    )
    if not config.models_filter:
        _check_readable(schema, config.exclude_models)
    for name in (*config.models_filter, *excluded):
        schema.model(name, ConfigError)
    return [
        schema.models[name]
        for name in schema.order
        if (name in config.models_filter or not config.models_filter)
        and name not in config.exclude_models
        and bucket_of(name, config.bucket_total) == config.bucket_id
    ]


def _check_readable(schema: Schema, excluded: list[str]) -> None:
    """Refuses to read everything of an API that lists rows which cannot be read."""
    if names := sorted(schema.unreadable.keys() - set(excluded)):
        listed = "".join(f"\n  - {name}: {schema.unreadable[name]}." for name in names)
        raise ConfigError(
            f"The API lists rows that cannot be read without a query.{listed}\nTo copy the rest, "
            f"add: --exclude-models {','.join([*excluded, *names])}"
        )
    if not schema.models and schema.left_out:
        raise ConfigError("The API has no list at its root. Choose what to read with --query.")


def skipped_views(config: SourceConfig, schema: Schema) -> list[str]:
    """Lists the views that the user may expect to be read, for a warning that they are not."""
    is_chosen = config.query or config.models_filter
    return [] if is_chosen else sorted(set(schema.views) - set(config.exclude_models))


def bucket_of(model: str, total: int) -> int:
    """Returns a model's bucket, from 1. The hash is Faros's, so its buckets and ours match."""
    return int(_md5(model)[:8], 16) % total + 1


def _keyed_scan(graph: Graph, model: Model, *, keys_only: bool = False) -> Scan:
    """Builds the scan of a whole model. Raises ConfigError if the model has no key."""
    if not model.key:
        hidden = "A role sees a key only if it may select all its columns. "
        raise ConfigError(
            f"{model.name} has rows but no {'primary' if model.is_plain else 'natural'} key, so no "
            f"other graph could tell them apart. {hidden if restriction_of(graph) else ''}"
            f"Leave it out with --exclude-models {model.name}."
        )
    return graph.scan(model, keys_only=keys_only)


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
