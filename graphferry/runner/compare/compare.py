"""Reads both graphs at once, and compares what a copy would write with what is there."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import source_graphql
from destination_graph import Preview, ReferencedRows
from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.airbyte.progress import Progress
from graph_core.dialects.cursors import changed_since
from graph_core.dialects.interface import Condition, Indexed
from graph_core.exact_json import JsonObject
from graph_core.model.rows import token
from graph_core.prefetch import Prefetcher
from graphferry.runner import capture
from graphferry.runner.compare.actual_rows import read_facts, read_facts_in_a_child, reads_of
from graphferry.runner.compare.changed_during_copy import CopyStart, KeySet
from graphferry.runner.compare.extra_rows import ExtraRows
from graphferry.runner.compare.pair import Pair
from graphferry.runner.compare.result import Comparison, Tally
from graphferry.runner.compare.sorted_rows import CHANGED, DRAWN_IN, OrderedFact, SortedRows
from graphferry.runner.compare.verdict import Verdict, judge
from graphferry.runner.prepare import naming

ROWS_WORTH_A_PROCESS = 5000

OnRead = Callable[[dict[str, int]], None]
"""Called with the number of further rows that have been read from the source, by model."""


def compare(
    pair: Pair, on_read: OnRead, copy_began: CopyStart | None = None, *, is_plan: bool = False
) -> Comparison:
    """Compares the pair. With `copy_began`, rows changed in the source since are counted apart."""
    with closing(SortedRows(pair.target.schema)) as rows:
        return _Comparer(pair, rows, on_read).run(copy_began, is_plan=is_plan)


def note_source_keys(pair: Pair, keys: KeySet) -> None:
    """Adds the key of every row that a copy would now write or refer to."""
    targets = ReferencedRows(pair.target.schema)
    with closing(SortedRows(pair.target.schema)) as unused, naming("Source"):
        preview = Preview(pair.config, pair.streams, pair.target, unused)
        for row in chain.from_iterable(map(preview.rows_of, _records_with_keys(pair))):
            keys.update([token(row.model, row.key), *(key for _, key in targets.unseen(row))])


def _records_with_keys(pair: Pair) -> Iterator[JsonObject]:
    """The source's records. They are whole only if other fields may decide which keys result."""
    graph, config = pair.source, pair.source_config
    assert not isinstance(graph, Path)
    if config.subset or pair.config.jsonata_expression or not isinstance(graph, Indexed):
        pages = source_graphql.read(config, pair.source_catalog, None)
        return (message for page in pages for message in page if message["type"] == "RECORD")
    reads = reads_of(graph, pair.models, keys_only=True)
    return (
        messages.record(messages.GRAPH_STREAM, {read.model.name: row}, 0)
        for read, rows in source_graphql.read_whole(graph, reads, config.jobs)
        for row in rows
    )


class _Comparer:
    def __init__(self, pair: Pair, rows: SortedRows, on_read: OnRead) -> None:
        self._pair, self._rows, self._on_read = pair, rows, on_read
        self._schema = pair.target.schema
        self._selected = pair.models
        self._graph = None if isinstance(pair.source, Path) else pair.source
        self._preview = Preview(pair.config, pair.streams, pair.target, rows)
        self._source, self._converter = self._preview.source, self._preview.converter

    def run(self, copy_began: CopyStart | None, *, is_plan: bool) -> Comparison:
        result, pair, mask = Comparison(), self._pair, self._converter.mask
        unmasked = None if is_plan else self._converter.unmasked
        extras = ExtraRows(pair, self._preview, copy_began)
        self._read()
        if mask:
            mask.paths.validate(*filter(None, (pair.target, self._graph)))
        if not (is_plan or pair.allow_empty):
            result.emptiness = self._emptiness()
        if copy_began:
            self._note_changes(copy_began)
        self._note_schemas(result)
        self._judge(result, extras)
        result.skipped, result.refusal = self._preview.skipped, self._preview.refusal
        if unmasked:
            with naming("Destination"):
                result.rows_with_originals, result.originals = unmasked.sweep(pair.target)
        return result

    def _emptiness(self) -> str | None:
        """Says why there was no row to look for, if that is so."""
        config = self._pair.source_config
        if not self._source.records and (config.subset or config.query):
            return f"the {'query' if config.query else 'subset'} matches no row"
        if self._preview.skipped and not self._rows.written:
            return "every record was skipped as invalid"
        return self._converter.transformer.made_nothing

    def _read(self) -> None:
        pair, rows, jobs = self._pair, self._rows, self._pair.config.jobs
        messages = self._messages(pair.source_config)
        chosen = read_facts(pair.target, self._selected, jobs)
        for page in messages:
            self._take_messages(page)
            if self._source.records >= ROWS_WORTH_A_PROCESS:
                page_size = pair.source_config.rows_per_page
                chosen = read_facts_in_a_child(pair.config, self._selected, page_size)
                break
        takers = (self._take_messages, rows.extend)
        with closing(Prefetcher[Any](messages, _named(chosen))) as pages:
            for side, page in pages:
                takers[side](page)
        # Expressions and references reach models that were not chosen.
        written = read_facts(pair.target, rows.written - self._selected, jobs)
        referred_to = rows.referred_to - rows.written - self._selected
        keys = read_facts(pair.target, referred_to, jobs, keys_only=True)
        for facts in _named(chain(written, keys)):
            rows.extend(facts)

    def _messages(self, config: source_graphql.SourceConfig) -> Iterator[list[JsonObject]]:
        if isinstance(self._pair.source, Path):
            yield from capture.pages_in(self._pair.source)
            return
        with naming("Source"):
            yield from source_graphql.read(config, self._pair.source_catalog, None)

    def _take_messages(self, messages: list[JsonObject]) -> None:
        for message in messages:
            self._preview.add(message)
            if message["type"] == "LOG":
                self._on_read(dict(Progress.from_message(message).counts.get("read", {})))

    def _note_changes(self, began: CopyStart) -> None:
        pair = self._pair
        assert self._graph
        is_flat = pair.source_config.result_model == "Flat"
        changed: dict[str, Condition] = {}
        with naming("Source"):
            for read, row in began.rows_since(self._graph, pair.reads):
                data = {read.model.name: row} if is_flat else read.scan.nested(row)
                message = messages.record(messages.GRAPH_STREAM, data, messages.now_millis())
                self._note_changed(message, CHANGED)
                changed[read.model.name] = changed_since(read.model, began.time)
        if changed and pair.source_config.subset:
            self._note_drawn_in(changed)

    def _note_drawn_in(self, changed: dict[str, Condition]) -> None:
        """Notes the rows that changed ones lead to, which may have joined the subset since."""
        reach = {"subset": exact_json.encode(changed).decode(), "subset_referrers": False}
        config = self._pair.source_config.model_copy(update=reach | {"more_subsets": {}})
        for message in chain.from_iterable(self._messages(config)):
            if message["type"] == "RECORD":
                self._note_changed(message, DRAWN_IN)

    def _note_changed(self, message: JsonObject, role: int) -> None:
        for row in self._preview.rows_of(message):
            self._rows.changed(row, role)

    def _note_schemas(self, result: Comparison) -> None:
        pair, preview = self._pair, self._preview
        if self._graph:
            result.schema.note(self._graph.schema, self._schema, self._selected)
        result.schema.is_dropping = pair.config.unknown_fields == "drop"
        result.schema.lacking.update(preview.unknown_fields)
        for model, count in preview.unknown_models.items():
            result.models[model]["missing"] = result.schema.lacking[model] = count

    def _judge(self, result: Comparison, extras: ExtraRows) -> None:
        summary = self._source.summary
        whole = self._selected | (self._rows.written if summary and summary.every_model else set())
        tally = Tally(result, self._schema, hides_found=self._pair.config.hides_values)
        for facts in self._rows.by_key():
            name, key, _, _ = facts[0]
            verdict = judge(self._schema.models[name], facts)
            if verdict and verdict.kind == "extra":
                verdict = Verdict(extras.kind_of(key)) if name in whole else None
            if verdict:
                tally.add(name, key, verdict)
        tally.finish()


def _named(facts: Iterator[list[OrderedFact]]) -> Iterator[list[OrderedFact]]:
    with naming("Destination"):
        yield from facts
