"""Reads both graphs at once, and sets what a copy would write beside what is there."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

from destination_graph.privacy.unmasked_values import Originals
from destination_graph.prune.policy import clean_up_for
from destination_graph.records.source_status import SourceStatus
from destination_graph.transform.converter import Converter
from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.dialects.cursors import changed_since
from graph_core.dialects.interface import Condition
from graph_core.exact_json import JsonObject
from graph_core.prefetch import Prefetcher
from graphferry.runner.compare.actual_rows import found, found_by_a_child
from graphferry.runner.compare.changed_during_copy import Moment, Start
from graphferry.runner.compare.expected_rows import Expectation
from graphferry.runner.compare.extra_rows import Extras
from graphferry.runner.compare.pair import Pair
from graphferry.runner.compare.result import Comparison, Tally
from graphferry.runner.compare.sorted_rows import DRAWN_IN, Entry, SortedRows
from graphferry.runner.compare.verdict import Verdict, judge
from graphferry.runner.prepare import naming
from source_graphql import source

ROWS_WORTH_A_PROCESS = 5000

OnRead = Callable[[dict[str, int]], None]
"""Told, by model, of further rows that have been read from the source."""


def compare(
    pair: Pair, on_read: OnRead, copy_began: Start | None = None, *, is_plan: bool = False
) -> Comparison:
    """With `copy_began`, what has changed in the source since is set apart."""
    with closing(SortedRows(pair.target.schema)) as ledger:
        return _Comparer(pair, ledger, on_read).run(copy_began, is_plan=is_plan)


class _Comparer:
    def __init__(self, pair: Pair, ledger: SortedRows, on_read: OnRead) -> None:
        self._pair, self._ledger, self._on_read = pair, ledger, on_read
        self._schema = pair.target.schema
        self._selected = {read.model.name for read in pair.reads}
        self._evidence = SourceStatus(pair.config, pair.streams)
        self._converter = converter = Converter(pair.config, pair.streams, self._schema)
        self._clean_up = clean_up_for(pair.config, pair.streams, pair.target, converter)
        keep = self._clean_up.pruner.keep if self._clean_up else None
        self._expectation = Expectation(pair.config, converter, pair.target, ledger, keep)

    def run(self, copy_began: Start | None, *, is_plan: bool) -> Comparison:
        result, pair, mask = Comparison(), self._pair, self._converter.mask
        originals = None
        if mask and not is_plan:
            originals = Originals(self._converter, pair.config.keep_origins)
        extras = Extras(self._pair, self._clean_up, self._evidence, result, copy_began)
        self._read()
        if mask:
            mask.paths.settle(pair.target, pair.source)
        if not (is_plan or pair.allow_empty):
            result.emptiness = self._emptiness()
        if copy_began:
            self._note_changes(copy_began.source)
        result.skipped = self._expectation.skipped
        self._note_schemas(result)
        self._judge(result, extras)
        if originals:
            with naming("Destination"):
                result.rows_with_originals, result.originals = originals.sweep(pair.target)
        return result

    def _emptiness(self) -> str | None:
        config = self._pair.source_config
        if not self._evidence.records and (config.subset or config.query):
            return f"the {'query' if config.query else 'subset'} matches no row"
        if self._expectation.skipped and not self._ledger.written:
            return "every record was skipped as invalid"
        return self._converter.made_nothing

    def _read(self) -> None:
        pair, ledger, jobs = self._pair, self._ledger, self._pair.config.jobs
        messages, chosen = self._messages(), found(pair.target, self._selected, jobs)
        for page in messages:
            self._take_messages(page)
            if self._evidence.records >= ROWS_WORTH_A_PROCESS:
                page_size = pair.source_config.rows_per_page
                chosen = found_by_a_child(pair.config, self._selected, page_size)
                break
        takers = (self._take_messages, ledger.extend)
        with closing(Prefetcher[Any](messages, _named(chosen))) as pages:
            for side, page in pages:
                takers[side](page)
        # Expressions and references reach models that were not chosen.
        written = found(pair.target, ledger.written - self._selected, jobs)
        referred_to = ledger.referred_to - ledger.written - self._selected
        for entries in _named(
            chain(written, found(pair.target, referred_to, jobs, keys_only=True))
        ):
            ledger.extend(entries)

    def _messages(self) -> Iterator[list[JsonObject]]:
        with naming("Source"):
            yield from source.read(self._pair.source_config, self._pair.source_catalog, None)

    def _take_messages(self, messages: list[JsonObject]) -> None:
        for message in messages:
            if message["type"] == "RECORD":
                self._evidence.records += 1
                self._expectation.add(message)
            else:
                self._evidence.observe(message)
                self._on_read(message.get("counts", {}).get("read", {}))

    def _note_changes(self, began: Moment) -> None:
        pair = self._pair
        is_flat = pair.source_config.result_model == "Flat"
        changed: dict[str, Condition] = {}
        with naming("Source"):
            for read, row in began.rows_since(pair.source, pair.reads):
                data = {read.model.name: row} if is_flat else read.scan.nested(row)
                message = messages.record(messages.GRAPH_STREAM, data, messages.now_millis())
                self._expectation.add_changed(message)
                changed[read.model.name] = changed_since(read.model, began.time)
            if changed and pair.source_config.subset:
                self._note_drawn_in(changed)

    def _note_drawn_in(self, changed: dict[str, Condition]) -> None:
        reach = {"subset": exact_json.encode(changed).decode(), "subset_referrers": False}
        config = self._pair.source_config.model_copy(update=reach)
        for message in chain.from_iterable(source.read(config, self._pair.source_catalog, None)):
            if message["type"] == "RECORD":
                self._expectation.add_changed(message, DRAWN_IN)

    def _note_schemas(self, result: Comparison) -> None:
        pair, expectation = self._pair, self._expectation
        result.schema.note(pair.source.schema, self._schema, self._selected)
        result.schema.is_dropping = pair.config.unknown_fields == "drop"
        result.schema.lacking.update(expectation.rows.dropped)
        for model, count in expectation.homeless.items():
            result.models[model]["missing"] = result.schema.lacking[model] = count

    def _judge(self, result: Comparison, extras: Extras) -> None:
        summary = self._evidence.summary
        whole = self._selected | (
            self._ledger.written if summary and summary.every_model else set()
        )
        tally = Tally(result, self._schema, hides_found=self._pair.config.hides_values)
        for facts in self._ledger.by_key():
            name, key, _, _ = facts[0]
            verdict = judge(self._schema.models[name], facts)
            if verdict and verdict.kind == "extra":
                verdict = Verdict(extras.kind_of(key)) if name in whole else None
            if verdict:
                tally.add(name, key, verdict)
        tally.finish()


def _named(entries: Iterator[list[Entry]]) -> Iterator[list[Entry]]:
    with naming("Destination"):
        yield from entries
