"""Checks a subset against the graph, and finds the models that it can reach."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from graph_core.dialects.interface import Graph
from graph_core.errors import ConfigError, RowError, ServerError
from source_graphql.config import SourceConfig
from source_graphql.plan import Read, plan_reads
from source_graphql.subset.file import Choice, choices_in


@dataclass(frozen=True)
class Subset:
    """A validated subset: its conditions, and the models to read for them."""

    choices: list[Choice]
    """The conditions that at least one row meets."""
    unmatched: list[Choice]
    reads: list[Read]
    """The models that may have rows in it, referenced ones first."""
    adds_referrers: bool
    is_relative: bool
    """A condition has a relative time, so another day would choose other rows."""


def plan_subset(config: SourceConfig, graph: Graph) -> Subset:
    """Validates the config's subset against the graph, and plans the reads that it needs."""
    assert config.subset is not None
    schema, selected = graph.schema, {read.model.name: read for read in plan_reads(config, graph)}
    met, unmatched = list[Choice](), list[Choice]()
    texts = {config.subset_name: config.subset} | config.more_subsets
    now = config.subset_now or datetime.now(UTC)
    choices = choices_in(texts, schema, now)
    for choice in choices:
        if choice.model.name not in selected:
            raise ConfigError(
                f"{choice.place}: the choice of models leaves out {choice.model.name}."
            )
        (met if _is_met(graph, choice) else unmatched).append(choice)

    names = {choice.model.name for choice in met}
    if config.subset_referrers:
        has_rows = graph.exists([(name, {}) for name in selected])
        populated = {name for name, found in zip(selected, has_rows, strict=True) if found}
        names = _closure(
            names, lambda n: {m.name for m, _ in schema.foreign_keys_to(n)} & populated
        )
    names = _closure(names, lambda n: schema.models[n].targets() & selected.keys())
    reads = [read for name, read in selected.items() if name in names]
    for read in reads:
        read.scan  # noqa: B018 (refuses a model that cannot be read)
    is_relative = choices != choices_in(texts, schema, now - timedelta(weeks=1))
    return Subset(met, unmatched, reads, config.subset_referrers, is_relative)


def _is_met(graph: Graph, choice: Choice) -> bool:
    try:
        return graph.exists([(choice.model.name, choice.where)])[0]
    except (ServerError, RowError) as error:
        raise ConfigError(
            f"{choice.place}: the graph did not take the condition on {choice.model.name}. {error}"
        ) from None


def _closure(start: set[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    reached, pending = set(start), list(start)
    while pending:
        fresh = set(neighbours(pending.pop())) - reached
        reached |= fresh
        pending += fresh
    return reached
