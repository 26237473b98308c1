"""Declares the stream's top-level fields, since Airbyte's platform removes undeclared ones."""

import logging

from graph_core.dialects.interface import Graph
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from source_graphql.config import SourceConfig
from source_graphql.plan import Read, plan_reads

log = logging.getLogger(__name__)

# What the catalog of Faros's source declares, though no record has it.
_PLACEHOLDER = {"message"}


def declared_fields(config: SourceConfig, graph: Graph) -> JsonObject:
    """The JSON Schema of each field that a record can have."""
    return dict(_field(config, graph, read) for read in plan_reads(config, graph))


def limited_to(selected: set[str], config: SourceConfig, graph: Graph) -> SourceConfig:
    """Returns the config without the models whose field the catalog does not select.

    Otherwise the platform would drop their rows, while their cursor moved past them.
    """
    if selected <= _PLACEHOLDER:
        return config
    reads = plan_reads(config, graph)
    left_out = [r.model.name for r in reads if _field(config, graph, r)[0] not in selected]
    if not left_out:
        return config
    if len(left_out) == len(reads):
        raise ConfigError(
            "The catalog's stream has none of the fields that this source gives, such as "
            f"{_field(config, graph, reads[0])[0]}. Refresh the source's schema."
        )
    log.warning(
        "These models are not read, because the catalog's stream has no field for them: %s. To "
        "read them, refresh the source's schema and select their fields.",
        ", ".join(left_out),
    )
    return config.model_copy(update={"exclude_models": [*config.exclude_models, *left_out]})


def _field(config: SourceConfig, graph: Graph, read: Read) -> tuple[str, JsonObject]:
    # A model with no key cannot be scanned. The read refuses it if it has rows.
    if config.result_model == "Flat" or not (config.query or read.model.key):
        return read.model.name, {"type": "object"}
    scan = read.scan if config.query else graph.scan(read.model, keys_only=True)
    [(name, held)] = scan.nested({}).items()
    row = {"type": "object"}
    return name, {"type": "array", "items": row} if type(held) is list else row
