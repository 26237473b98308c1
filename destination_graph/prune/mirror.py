"""The policy of `--mirror`: delete every row that the source lacks, whatever its origin."""

import logging

from destination_graph.config import DestinationConfig
from destination_graph.privacy.unmasked_values import UnmaskedValues, describe_unmasked
from destination_graph.prune.base import CannotPrune, Policy
from destination_graph.prune.scope import Scope
from destination_graph.records.source_status import SourceStatus
from destination_graph.write.writer import Writer
from graph_core.airbyte.progress import OnProgress, Progress
from graph_core.dialects.interface import Condition, Graph, Staged
from graph_core.errors import ConfigError, GraphferryError, suggestion
from graph_core.model.schema import ORIGIN

log = logging.getLogger(__name__)

_LEAST_LIMIT = 100
_LIMIT_PERCENT = 10


class Mirror(Policy):
    """Deletes up to `max_delete` stale rows, and fails the run if it cannot delete them all.

    Under a mask, it also clears the unmasked values in the rows that stay.
    """

    name = "mirror"

    def __init__(
        self,
        config: DestinationConfig,
        graph: Graph,
        source: SourceStatus,
        unmasked: UnmaskedValues | None,
    ) -> None:
        super().__init__(config, graph, source, Scope(kept_origins=config.keep_origins))
        self._unmasked = unmasked
        for name, stream in source.streams.items():
            if stream.sync_mode != "full_refresh":
                raise ConfigError(
                    f"A mirror needs every row. Set the stream {name} to full refresh."
                )
        if self._is_transformed and not config.jsonata_destination_models:
            raise ConfigError(
                "Under an expression, a mirror cannot tell which models other runs write to. Name "
                'those that it may delete from in jsonata_destination_models, or give ["*"].'
            )
        if config.keep_origins and all(model.is_plain for model in graph.schema.models.values()):
            raise ConfigError("keep_origins would keep nothing: this graph's rows have no origin.")

    def run(self, writer: Writer) -> None:
        # Rows that stale ones may be blocking are the only ones to be written after the deletions.
        if not writer.plain.retry():
            writer.flush()
            self._prune(writer)
        elif not self._prune(writer, blocked=writer.plain) and self._failure:
            raise GraphferryError(self._failure)

    def find_stale(self, *, skipped: int) -> None:
        """Also refuses a misspelt kept origin, which would delete the rows that were to stay."""
        self.pruner.stored.check_none_replaced()
        super().find_stale(skipped=skipped)
        kept = self._config.keep_origins
        others = [origin for origin in self.pruner.origins if origin and origin not in kept]
        for name in set(kept) - self.pruner.origins:
            for part in (name, *name.split(",")):
                if (hint := suggestion(part.strip(), others)) and not self._is_unread_origin(name):
                    raise CannotPrune(
                        f"no row has the origin {name}.{hint} Give --keep-origin once for each"
                    )

    def check_limit(self) -> None:
        """Raises CannotPrune if over `max_delete` rows would go, or else 10% (at least 100)."""
        stale, summary = self.pruner.stale, self._source.summary
        by_model, limit = stale.counts(needed=False), self._config.max_delete
        total = by_model.total()
        if limit is None and total and summary and summary.is_subset and not self._source.records:
            # A slip in a condition is likelier than a wish to empty the destination.
            raise CannotPrune(
                f"the subset has no rows. If all {total:,} should go, add --max-delete {total}"
            )
        if limit is None:
            if total <= _LEAST_LIMIT:
                return
            staying = self._count_copied() + stale.counts(needed=True).total()
            limit = max(_LEAST_LIMIT, (total + staying) * _LIMIT_PERCENT // 100)
        if total > limit:
            most = ", ".join(f"{count:,} of {model}" for model, count in by_model.most_common(3))
            raise CannotPrune(
                f"{total:,} rows are stale ({most}{', …' * (len(by_model) > 3)}), and the "
                f"limit is {limit:,}. If they should all go, add --max-delete {total}"
            )

    def finish(self, report: OnProgress) -> None:
        super().finish(report)
        if not self._unmasked:
            return
        # A staged graph takes no more writes after its commit.
        graph = self._config.open() if isinstance(self._graph, Staged) else self._graph
        # The runner has seen that nobody else wrote to these models, but for rows of kept origins.
        kept = {ORIGIN: {"_in": self._config.keep_origins}} if self._config.keep_origins else None
        only: dict[str, Condition | None] = dict.fromkeys(self._changed_with_origins(), kept)
        rows, fields = self._unmasked.sweep(graph, self._pruned, only, self._config.mirror_changes)
        if cleared := self._unmasked.cleared:
            graph.commit()
            listed = ", ".join(f"{name} ({count})" for name, count in sorted(cleared.items()))
            log.info("Cleared unmasked values in rows that stay: %s.", listed)
        report(Progress(originals=fields))
        if rows:
            raise GraphferryError(describe_unmasked(rows, fields))

    def _choose_models(self) -> set[str]:
        written, summary = self.pruner.models, self._source.summary
        whole, _ = self._models_read_whole()
        if self._source.is_destination:
            raise CannotPrune("the source is this very graph")
        if not self._is_transformed:
            return whole | self._config.mirror_changes.keys()
        if self._source.records and not written:
            raise CannotPrune("the expression made no row of any record")
        # A model that was not chosen is not touched, even if the expression writes to it.
        return self._allowed(whole | written if summary and summary.every_model else whole)

    def _count_copied(self) -> int:
        """How many rows of the chosen models the copy has, or would have sent if it read all."""
        changes, stored = self._config.mirror_changes, self.pruner.stored
        whole = self._models - changes.keys()
        unchanged = sum(stored.tables[n].count_unchanged() for n in whole & stored.tables.keys())
        written = sum(not stored.is_unchanged(key) for key in self.pruner.stale.written(whole))
        return written + unchanged + sum(model.rows for model in changes.values())

    def _is_unread_origin(self, origin: str) -> bool:
        """Whether a row has this origin, in the models of which only some rows were read."""
        names = self._changed_with_origins()
        return any(self._graph.exists([(name, {ORIGIN: {"_eq": origin}}) for name in names]))

    def _changed_with_origins(self) -> list[str]:
        return [n for n in self._config.mirror_changes if not self._graph.schema.is_plain(n)]

    def _before_deleting(self) -> None:
        self.pruner.spare_needed()
        self.check_limit()

    def _after_deleting(self) -> None:
        if stuck := self.pruner.stale.counts(needed=False):
            self._failure = (
                f"The mirror could not remove {stuck.total():,} stale rows of {', '.join(stuck)}. "
                "They refer to one another through required fields, or another row refers to them."
            )
        else:
            super()._after_deleting()
