"""Asks the copy's own clean-up what it would make of the destination's extra rows."""

import time
from datetime import timedelta
from functools import cached_property

from destination_graph.prune.policy import CleanUp
from destination_graph.prune.stale_index import StaleRows
from destination_graph.records.row_parser import RowParser
from destination_graph.records.source_status import NoCleanUp, SourceStatus
from graph_core.model.rows import token
from graphferry.runner.compare.actual_rows import reads_of
from graphferry.runner.compare.changed_during_copy import Moment, Start
from graphferry.runner.compare.pair import Pair
from graphferry.runner.compare.result import Comparison
from graphferry.runner.compare.verdict import Kind


class Extras:
    """Made before the graphs are read, and asked afterwards."""

    def __init__(
        self,
        pair: Pair,
        clean_up: CleanUp | None,
        evidence: SourceStatus,
        result: Comparison,
        copy_began: Start | None,
    ) -> None:
        self._pair, self._evidence, self._result = pair, evidence, result
        # A verified overwrite is not held to its clean-up, which may decline.
        self._clean_up = clean_up if pair.config.mirror or not copy_began else None
        self._keys = reads_of(pair.target, {read.model.name for read in pair.reads}, keys_only=True)
        self._copy: tuple[Moment, Moment] | None = None
        if copy_began and self._clean_up:
            ended = Moment.now(pair.target, self._keys)
            lasted = timedelta(seconds=time.monotonic() - copy_began.tick)
            self._copy = Moment(ended.time - lasted), ended

    def kind_of(self, key: bytes) -> Kind:
        if self._stale is None:
            return "extra"
        if self._stale.is_doomed(key):
            return "changed" if key in self._deleted_at_source else "undeleted"
        return "spared" if self._pair.config.mirror else "extra"

    @cached_property
    def _stale(self) -> StaleRows | None:
        if self._clean_up is None:
            return None
        stale = None
        try:
            self._clean_up.survey(self._evidence, skipped=self._result.skipped)
            self._clean_up.pruner.spare_needed()
            stale = self._clean_up.pruner.stale
            if self._pair.config.mirror:
                self._clean_up.check_limit()
        except NoCleanUp as reason:
            self._result.refusal = str(reason)
        return stale

    @cached_property
    def _deleted_at_source(self) -> set[bytes]:
        """A row that was stamped during a mirror and outlived it was in the source at the time."""
        if self._copy is None:
            return set()
        began, ended = self._copy
        return self._doomed_since(began) - self._doomed_since(ended)

    def _doomed_since(self, moment: Moment) -> set[bytes]:
        assert self._stale
        parser = RowParser(self._pair.target.schema, drop_unknown=True)
        rows = moment.rows_since(self._pair.target, self._keys)
        keys = (token(read.model.name, parser.key(read.model.name, row)) for read, row in rows)
        return set(filter(self._stale.is_doomed, keys))
