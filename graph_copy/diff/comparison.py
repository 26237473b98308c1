"""Reads both graphs at once, and sets what a copy would write beside what is there."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import timedelta
from functools import partial

from destination_graph.converter import Converter
from destination_graph.evidence import Evidence
from destination_graph.row_parser import RowParser
from graph_copy.diff.expectation import Expectation
from graph_copy.diff.interleave import interleaved
from graph_copy.diff.ledger import Ledger
from graph_copy.diff.pair import Pair
from graph_copy.diff.result import Comparison, Tally
from graph_copy.diff.verdict import judge
from graph_copy.opening import naming
from graph_copy.report import Report
from graph_core.errors import GraphferryError
from graph_core.exact_json import Object
from graph_core.graph import Graph
from source_graphql import source
from source_graphql.plan import Read
from source_graphql.reader import Reader
from source_graphql.state import State


def compare(pair: Pair, progress: Report) -> Comparison:
    try:
        with closing(Ledger(pair.target.schema)) as ledger:
            return _Comparer(pair, ledger, progress).run()
    except sqlite3.OperationalError as error:
        raise GraphferryError(
            f"Cannot keep the rows in a temporary file: {error}. Set TMPDIR to a larger disk."
        ) from error


class _Comparer:
    def __init__(self, pair: Pair, ledger: Ledger, progress: Report) -> None:
        self._pair, self._ledger, self._progress = pair, ledger, progress
        self._schema = pair.target.schema
        self._converter = Converter(pair.config, pair.streams, self._schema)
        self._evidence = Evidence(pair.config, pair.streams)
        self._expectation = Expectation(pair.config, self._converter, pair.target, ledger, None)
        self._rows = RowParser(self._schema, drop_unknown=True)
        self._selected = {read.model.name for read in pair.reads}

    def run(self) -> Comparison:
        self._read()
        result = Comparison(skipped=self._expectation.skipped)
        self._note_schemas(result)
        self._judge(result)
        return result

    def _read(self) -> None:
        pair, ledger = self._pair, self._ledger
        takers = (self._take_messages, self._take_found)
        first = _pages(pair.target, self._selected, whole=self._selected)
        with closing(interleaved(_messages(pair), first)) as pages:
            for side, page in pages:
                takers[side](page)
        # References and expressions reach models that were not chosen.
        rest = (ledger.written | ledger.referred_to) - self._selected
        for page in _pages(pair.target, rest, whole=ledger.written):
            self._take_found(page)

    def _take_messages(self, messages: list[Object]) -> None:
        for message in messages:
            if message["type"] == "RECORD":
                self._evidence.records += 1
                self._expectation.add(message)
            else:
                self._evidence.observe(message)
                self._progress.take(message)

    def _take_found(self, page: tuple[Read, list[Object]]) -> None:
        read, rows = page
        with naming("Destination"):
            for row in rows:
                self._ledger.found(self._rows.row(read.model.name, row))

    def _note_schemas(self, result: Comparison) -> None:
        pair, expectation = self._pair, self._expectation
        result.schema.note(pair.source.schema, self._schema, self._selected)
        result.schema.is_dropping = pair.config.unknown_fields == "drop"
        result.schema.lacking.update(expectation.rows.dropped)
        for model, count in expectation.homeless.items():
            result.models[model]["missing"] = result.schema.lacking[model] = count

    def _judge(self, result: Comparison) -> None:
        config = self._pair.config
        hides = bool(config.redact_fields_map or config.exclude_fields_map or config.mask)
        tally = Tally(result, self._schema, hides_found=hides)
        for facts in self._ledger.by_key():
            name, key, _, _ = facts[0]
            verdict = judge(self._schema.models[name], facts)
            if verdict and (verdict.kind != "extra" or name in self._selected):
                tally.add(name, key, verdict)
        tally.finish()


def _messages(pair: Pair) -> Iterator[list[Object]]:
    with naming("Source"):
        yield from source.read(pair.source_config, pair.source_catalog, None)


def _pages(
    graph: Graph, names: Iterable[str], *, whole: set[str]
) -> Iterator[tuple[Read, list[Object]]]:
    """Of the models that are not wanted whole, the keys are enough."""
    models = [graph.schema.models[name] for name in sorted(names) if name in graph.schema.models]
    reads = [Read(m, m.name, partial(graph.scan, m, keys_only=m.name not in whole)) for m in models]
    with naming("Destination"):
        yield from Reader(graph, State(), timedelta()).pages(reads)
