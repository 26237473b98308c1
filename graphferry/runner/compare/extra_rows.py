"""Classifies the rows that only the destination has, by whether pruning would delete them."""

from functools import cached_property

from destination_graph import Preview, RowParser
from graph_core.model.rows import token
from graphferry.runner.compare.actual_rows import reads_of
from graphferry.runner.compare.changed_during_copy import CopyStart, Moment
from graphferry.runner.compare.pair import Pair
from graphferry.runner.compare.verdict import Kind


class ExtraRows:
    """Gives the verdict on each extra row. Make it before the graphs are read."""

    def __init__(self, pair: Pair, preview: Preview, copy_began: CopyStart | None) -> None:
        self._pair, self._preview = pair, preview
        # A verified overwrite need not have pruned, since it may decline to.
        self._must_prune = pair.config.mirror or not copy_began
        self._keys = reads_of(pair.target, pair.models, keys_only=True)
        self._earlier = copy_began.keys if copy_began else ()
        self._copy: tuple[Moment, Moment] | None = None
        if copy_began and copy_began.at_destination:
            self._copy = copy_began.at_destination, Moment.now(pair.target, self._keys)

    def kind_of(self, key: bytes) -> Kind:
        if not (stale := self._must_prune and self._preview.stale):
            return "extra"
        if stale.is_deletable(key):
            return "changed" if self._was_deleted_meanwhile(key) else "undeleted"
        return "spared" if self._pair.config.mirror else "extra"

    def _was_deleted_meanwhile(self, key: bytes) -> bool:
        """Whether the source had the row when the mirror began, or gave it to the mirror later."""
        since_began, since_ended = self._stamped
        return key not in since_ended and (key in since_began or key in self._earlier)

    @cached_property
    def _stamped(self) -> tuple[set[bytes], set[bytes]]:
        if self._copy is None:
            return set(), set()
        began, ended = self._copy
        return self._deletable_since(began), self._deletable_since(ended)

    def _deletable_since(self, moment: Moment) -> set[bytes]:
        assert self._preview.stale
        parser = RowParser(self._pair.target.schema, drop_unknown=True)
        rows = moment.rows_since(self._pair.target, self._keys)
        keys = (token(read.model.name, parser.key(read.model.name, row)) for read, row in rows)
        return set(filter(self._preview.stale.is_deletable, keys))
