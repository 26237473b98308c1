"""Whether, and where, an overwrite or a mirror may delete the rows that a run did not write."""

import logging

from destination_graph.config import DestinationConfig
from destination_graph.prune.pruner import Pruner, Scope
from destination_graph.records.source_status import NoCleanUp, SourceStatus
from destination_graph.transform.converter import Converter
from destination_graph.write.plain_tables import PlainRows
from graph_core.airbyte import messages
from graph_core.airbyte.catalog import ConfiguredStream
from graph_core.airbyte.progress import Progress
from graph_core.dialects.interface import Graph, Staged
from graph_core.errors import ConfigError, ServerError, suggestion

log = logging.getLogger(__name__)

_LEAST_LIMIT = 100
_LIMIT_PERCENT = 10


def clean_up_for(
    config: DestinationConfig,
    streams: dict[str, ConfiguredStream],
    graph: Graph,
    converter: Converter,
) -> "CleanUp | None":
    if config.mirror:
        _check_mirror(config, streams, graph, converter)
        scope = Scope(kept_origins=config.keep_origins)
    elif any(stream.destination_sync_mode == "overwrite" for stream in streams.values()):
        scope = Scope(converter.origins.connection)
    else:
        return None
    return CleanUp(config, graph, scope, converter)


class CleanUp:
    def __init__(
        self, config: DestinationConfig, graph: Graph, scope: Scope, converter: Converter
    ) -> None:
        self.pruner = Pruner(graph, scope, config.reset_page_size)
        self.has_deleted = False
        self.failure: str | None = None
        """Why the clean-up that was required did not happen."""
        self.pruned: set[str] = set()
        """The models whose stale rows it has gone through."""
        self._config, self._graph, self._scope = config, graph, scope
        self._is_transformed, self._origins = bool(converter.transformed), converter.origins
        self._models: set[str] = set()
        self._is_subset_empty = False

    def survey(self, evidence: SourceStatus, *, skipped: int) -> None:
        """Finds the stale rows, or raises NoCleanUp."""
        if skipped:
            raise NoCleanUp("rows were skipped")
        if self._config.mirror:
            self._models = self._mirrored(evidence)
        elif evidence.is_clear:
            schema = self._graph.schema
            self._models = evidence.models_to_clear(schema, transformed=self._is_transformed)
        else:
            self._models = self._overwritten(evidence)
        self.pruner.find_stale(self._models)
        self._check_kept_origins()

    def check_limit(self) -> None:
        """For a mirror, once the needed rows are spared. Raises NoCleanUp."""
        stale = self.pruner.stale
        doomed = stale.counts(needed=False)
        others = stale.count_written(self._models) + stale.counts(needed=True).total()
        limit = self._config.max_delete
        if limit is None and doomed and self._is_subset_empty:
            # A slip in a condition is likelier than a wish to empty the destination.
            raise NoCleanUp(
                f"the subset has no rows. If all {doomed.total():,} should go, add --max-delete "
                f"{doomed.total()}"
            )
        if limit is None:
            limit = max(_LEAST_LIMIT, (doomed.total() + others) * _LIMIT_PERCENT // 100)
        if doomed.total() > limit:
            most = ", ".join(f"{count:,} of {model}" for model, count in doomed.most_common(3))
            raise NoCleanUp(
                f"{doomed.total():,} rows are stale ({most}{', …' * (len(doomed) > 3)}), and the "
                f"limit is {limit:,}. If they should all go, add --max-delete {doomed.total()}"
            )

    def run(
        self,
        evidence: SourceStatus,
        output: messages.Output,
        blocked: PlainRows | None,
        *,
        skipped: int,
    ) -> None:
        if isinstance(self._graph, Staged):  # It refuses some rows only just before its commit.
            skipped += sum(1 for _ in self._graph.refusals())
        try:
            self.survey(evidence, skipped=skipped)
            if self._config.mirror:
                self.pruner.spare_needed()
                self.check_limit()
            elif self._models and self._origins.written - {self._scope.origin}:
                log.warning(
                    "Copied rows keep their origins, and an overwrite (--full-refresh) removes "
                    "only stale rows of the origin %s. To remove those of any, use --mirror.",
                    self._scope.origin,
                )
            elif self._models:
                origin = self._scope.origin
                log.info(
                    "Removing stale rows of the origin %s. Rows of other origins stay.", origin
                )
            self.has_deleted = True
            for model, deleted in self.pruner.delete(blocked):
                gone = {} if model in self.pruner.models else {model: None}
                output.report(Progress({"deleted": {model: deleted}}, gone))
        except NoCleanUp as reason:
            kind = "mirror" if self._config.mirror else "overwrite"
            refusal = f"The {kind} removed no stale rows, because {reason}."
            is_required = self._config.mirror or evidence.requires_clean_up
            if is_required and not skipped:  # Skipped rows have their own exit code.
                self.failure = refusal
            else:
                log.warning("%s", refusal)
        except ServerError as error:
            raise ServerError(f"Could not remove stale rows. {error}") from error
        else:
            self.pruned = self._models
            self._tell_what_stays()

    def _check_kept_origins(self) -> None:
        """A slip in the name would delete the very rows that were to stay."""
        kept = self._config.keep_origins
        others = [origin for origin in self.pruner.origins if origin and origin not in kept]
        for name in set(kept) - self.pruner.origins:
            for part in (name, *name.split(",")):
                if hint := suggestion(part.strip(), others):
                    raise NoCleanUp(
                        f"no row has the origin {name}.{hint} Give --keep-origin once for each"
                    )

    def _tell_what_stays(self) -> None:
        needed, stuck = (self.pruner.stale.counts(needed=needed) for needed in (True, False))
        if stuck and self._config.mirror:
            self.failure = (
                f"The mirror could not remove {stuck.total():,} stale rows of {', '.join(stuck)}. "
                "They refer to one another through required fields, or another row refers to them."
            )
            return
        for model, count in (needed + stuck).items():
            log.warning("%d stale rows of %s stay, because others refer to them.", count, model)

    def _overwritten(self, evidence: SourceStatus) -> set[str]:
        models = evidence.models_read_whole(self.pruner.models, transformed=self._is_transformed)
        if plain := sorted(filter(self._graph.schema.is_plain, models)):
            log.warning(
                "The overwrite removes no rows of %s: with no origin, nothing tells which rows "
                "this connection wrote.",
                ", ".join(plain),
            )
        return models.difference(plain)

    def _mirrored(self, evidence: SourceStatus) -> set[str]:
        written, summary = self.pruner.models, evidence.summary
        whole = evidence.models_read_whole(written, transformed=False)
        if summary and summary.graph == self._graph.instance:
            raise NoCleanUp("the source is this very graph")
        self._is_subset_empty = bool(summary and summary.is_subset and not evidence.records)
        if not self._is_transformed:
            return whole
        if evidence.records and not written:
            raise NoCleanUp("the expression made no row of any record")
        # A model that was not chosen is not touched, even if the expression writes to it.
        models = whole | written if summary and summary.every_model else whole
        named = set(self._config.jsonata_destination_models)
        return models if "*" in named else models & named


def _check_mirror(
    config: DestinationConfig,
    streams: dict[str, ConfiguredStream],
    graph: Graph,
    converter: Converter,
) -> None:
    for name, stream in streams.items():
        if stream.sync_mode != "full_refresh":
            raise ConfigError(f"A mirror needs every row. Set the stream {name} to full refresh.")
    if converter.transformed and not config.jsonata_destination_models:
        raise ConfigError(
            "Under an expression, a mirror cannot tell which models other runs write to. Name "
            'those that it may delete from in jsonata_destination_models, or give ["*"].'
        )
    if config.keep_origins and all(model.is_plain for model in graph.schema.models.values()):
        raise ConfigError("keep_origins would keep nothing: this graph's rows have no origin.")
