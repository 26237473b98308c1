"""The policy of Airbyte's overwrite mode: delete the stale rows of the connection's own origin."""

import logging
import os

from destination_graph.config import DestinationConfig
from destination_graph.prune.base import CannotPrune, Policy
from destination_graph.prune.scope import Scope
from destination_graph.records.source_status import SourceStatus
from destination_graph.records.streams import DEFAULT_ORIGIN, is_graph_stream
from destination_graph.write.origins import Origins
from graph_core.dialects.interface import Graph

log = logging.getLogger(__name__)


class Overwrite(Policy):
    """Deletes the rows of this connection's origin that the run did not write.

    It also carries out Airbyte's "Clear data", which is an overwrite from an empty source.
    """

    name = "overwrite"

    def __init__(
        self, config: DestinationConfig, graph: Graph, source: SourceStatus, origins: Origins
    ) -> None:
        super().__init__(config, graph, source, Scope(origins.connection))
        self._origin, self._written_origins = origins.connection, origins.written

    def _is_required(self) -> bool:
        # Our runner chooses overwrite for every whole read, and itself sees a source fail.
        if os.environ.get("GRAPHFERRY_RUNNER") or not self._config.fail_on_source_error:
            return False
        source = self._source
        return source.is_under_platform or source.is_empty or not source.is_success

    def _choose_models(self) -> set[str]:
        source = self._source
        is_complete = source.has_reported_success and not source.failure
        if source.is_truncation and source.is_empty and is_complete:
            return self._models_to_clear()
        models, every_model = self._models_read_whole()
        if source.summary and source.summary.is_subset:
            raise CannotPrune("the source read a subset")
        if self._is_transformed:
            if not every_model:
                raise CannotPrune(
                    "the expression could also make rows from models that were not read"
                )
            if not self._config.jsonata_destination_models:
                raise CannotPrune("jsonata_destination_models names no model")
            # An expression that gives a model no row is more likely wrong than meant to empty it.
            models = self._allowed(self.pruner.models if source.summary else models)
        if plain := sorted(filter(self._graph.schema.is_plain, models)):
            log.warning(
                "The overwrite removes no rows of %s: with no origin, nothing tells which rows "
                "this connection wrote.",
                ", ".join(plain),
            )
        return models.difference(plain)

    def _models_to_clear(self) -> set[str]:
        # The catalog of a clear leaves out the connection's other streams, whose rows must stay.
        for name in self._source.streams:
            if not is_graph_stream(name):
                raise CannotPrune(
                    f"the rows of the stream {name} cannot be told from other streams'"
                )
        if self._config.accept_input_records_origin or self._origin == DEFAULT_ORIGIN:
            raise CannotPrune(
                "nothing tells which rows this connection wrote. That takes an origin of its own, "
                "with accept_input_records_origin set to false"
            )
        with_origins = {m.name for m in self._graph.schema.models.values() if not m.is_plain}
        if not (models := self._allowed(with_origins)):
            raise CannotPrune("no model that it may delete from has an origin field")
        return models

    def _before_deleting(self) -> None:
        if self._models and self._written_origins - {self._origin}:
            log.warning(
                "Copied rows keep their origins, and an overwrite (--full-refresh) removes "
                "only stale rows of the origin %s. To remove those of any, use --mirror.",
                self._origin,
            )
        elif self._models:
            log.info(
                "Removing stale rows of the origin %s. Rows of other origins stay.", self._origin
            )
