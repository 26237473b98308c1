"""What a mirror and an overwrite share: stale rows are deleted only after a complete read."""

import logging
import os
from abc import ABC, abstractmethod

from destination_graph.config import DestinationConfig
from destination_graph.prune.pruner import Pruner
from destination_graph.prune.scope import Scope
from destination_graph.records.source_status import UNDER_AIRBYTE, SourceStatus
from destination_graph.records.streams import transformed_streams
from destination_graph.write.plain_tables import PlainTableWriter
from destination_graph.write.writer import Writer
from graph_core.airbyte.progress import OnProgress, Progress
from graph_core.dialects.interface import Graph
from graph_core.errors import GraphferryError, ServerError

log = logging.getLogger(__name__)

_UNDER_RUNNER = "If it never does, and its records are all there, set skip_source_success_check"


class CannotPrune(Exception):  # noqa: N818 (an answer, not a failure)
    """Nothing may be deleted. The message gives the reason, as a clause."""


class Policy(ABC):
    """Decides whether, and from which models, the rows that a run did not write are deleted."""

    name: str

    def __init__(
        self, config: DestinationConfig, graph: Graph, source: SourceStatus, scope: Scope
    ) -> None:
        self.pruner = Pruner(config, graph, scope)
        self._config, self._graph, self._source = config, graph, source
        self._is_transformed = bool(transformed_streams(config, source.streams))
        self._models: set[str] = set()
        self._pruned: set[str] = set()
        """The chosen models, once their stale rows have been deleted."""
        self._failure: str | None = None

    def run(self, writer: Writer) -> None:
        """Stores the writer's last rows, and deletes the stale ones."""
        writer.flush()
        self._prune(writer)

    def find_stale(self, *, skipped: int) -> None:
        """Notes the stale rows in `pruner.stale`, or raises CannotPrune."""
        if skipped:
            raise CannotPrune("rows were skipped")
        self._models = self._choose_models()
        self.pruner.find_stale(self._models)

    def check_limit(self) -> None:  # noqa: B027 (only a mirror has a limit)
        """Raises CannotPrune if too many rows would go."""

    def finish(self, report: OnProgress) -> None:
        """Fails the run if stale rows had to go and did not. Call it after the commit."""
        if self._failure:
            raise GraphferryError(self._failure)

    @abstractmethod
    def _choose_models(self) -> set[str]:
        """The models in which a row that this run did not write is stale."""

    @abstractmethod
    def _before_deleting(self) -> None:
        """Makes the last checks, once the stale rows are known."""

    def _is_required(self) -> bool:
        """Whether the run fails, and does not just warn, if nothing may be deleted."""
        return True

    def _after_deleting(self) -> None:
        stale = self.pruner.stale
        for model, count in (stale.counts(needed=True) + stale.counts(needed=False)).items():
            log.warning("%d stale rows of %s stay, because others refer to them.", count, model)

    def _prune(self, writer: Writer, blocked: PlainTableWriter | None = None) -> bool:
        """Deletes the stale rows. Returns False if it may not."""
        skipped = writer.rejects.count + sum(1 for _ in writer.commit.refusals())
        try:
            self.find_stale(skipped=skipped)
            self._before_deleting()
            for model, deleted in self.pruner.delete(blocked):
                withdrawn = {} if model in writer.started_models else {model: None}
                writer.commit.report(Progress({"deleted": {model: deleted}}, withdrawn))
        except CannotPrune as reason:
            refusal = f"The {self.name} removed no stale rows, because {reason}."
            if self._is_required() and not skipped:  # Skipped rows have their own exit code.
                self._failure = refusal
            else:
                log.warning("%s", refusal)
            return False
        except ServerError as error:
            raise ServerError(f"Could not remove stale rows. {error}") from error
        self._pruned = self._models
        self._after_deleting()
        return True

    def _allowed(self, models: set[str]) -> set[str]:
        """Under an expression, only the models that jsonata_destination_models names."""
        named = set(self._config.jsonata_destination_models)
        return models & named if self._is_transformed and "*" not in named else models

    def _models_read_whole(self) -> tuple[set[str], bool]:
        """The models of which the source sent every row, and whether those are all its models."""
        source = self._source
        if fault := source.failure or source.lost_records:
            raise CannotPrune(fault)
        # When a source fails, the platform ends our input just as it does after a whole read.
        is_trusted = self._config.skip_source_success_check and not source.is_under_platform
        if not source.has_reported_success and (source.is_empty or not is_trusted):
            advice = _UNDER_RUNNER if os.environ.get("GRAPHFERRY_RUNNER") else UNDER_AIRBYTE
            raise CannotPrune(f"the source did not report success. {advice}")
        if source.summary:
            whole, every_model = set(source.summary.whole), source.summary.every_model
        else:
            whole, every_model = self._read_by_another_source()
        if not (whole or self._config.mirror_changes):
            raise CannotPrune("the source read no model whole")
        return whole, every_model

    def _read_by_another_source(self) -> tuple[set[str], bool]:
        for name, stream in self._source.streams.items():
            if (stream.sync_mode, stream.destination_sync_mode) != ("full_refresh", "overwrite"):
                raise CannotPrune(f"the stream {name} sends only some of its rows")
        told = self._source.source_config
        if told.get("query") or told.get("backfill"):
            raise CannotPrune("the source read only part of its data")
        every_model = not told.get("models_filter") and told.get("bucket_total", 1) == 1
        return self.pruner.models.difference(told.get("skip_reset_models") or ()), every_model
