"""Reads a model's rows where their order does not matter: all of them, or some by their ids."""

from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import pairwise

from graph_core.dialects.interface import Condition, Graph, Ids, Indexed, Page, Scan, Span
from graph_core.errors import ServerError
from graph_core.http.request_size import RequestSize, is_oversize
from graph_core.model.schema import Model
from graph_core.prefetch import Prefetcher

_IDS_PER_REQUEST = 500
_IDS_PER_PROBE = 200


def all_pages(scan: Scan, jobs: int) -> Iterator[Page]:
    """Yields a scan's pages, reading up to `jobs` of its ranges at once."""
    pages = scan.pages(Span())
    if (first := next(pages, None)) is None:
        return
    ranges = [pages]
    if (parts := min(jobs, len(first.cuts) + 1)) > 1:
        cuts = (first.cuts[(len(first.cuts) + 1) * n // parts - 1] for n in range(1, parts))
        ranges = [scan.pages(Span(*ends)) for ends in pairwise((first.position, *cuts, None))]
    yield first
    with closing(Prefetcher(*ranges, is_large=lambda page: is_oversize(page.rows))) as rest:
        yield from (page for _, page in rest)


def pages_by_id(
    graph: Graph, model: Model, ids: Collection[str], *, keys_only: bool = False
) -> Iterator[Page]:
    """Yields the rows that have these ids, and passes over those that are gone."""
    wanted, size = list(ids), RequestSize(_IDS_PER_REQUEST)

    def read_last(count: int) -> tuple[list[str], Page | None]:
        assert isinstance(graph, Indexed)
        scan = graph.scan(model, where=graph.among(model, wanted[-count:]), keys_only=keys_only)
        return wanted[-count:], next(scan.pages(Span()), None)

    while wanted:
        asked, page = size.fit(read_last, len(wanted))
        del wanted[-len(asked) :]
        if page:  # It may have been capped, so only an empty reply shows that a row is gone.
            found = {stamp.id for stamp in page.stamps}
            if page.stamps and found.isdisjoint(asked):
                raise ServerError("The server sent rows that were not asked for.")
            wanted += [row_id for row_id in asked if row_id not in found]
            yield page


def referrer_probes(graph: Graph, rows: Ids) -> list[tuple[str, Condition]]:
    """Models and conditions that, between them, match every row that refers to one of these."""
    assert isinstance(graph, Indexed)
    probes = [
        probe
        for name, ids in rows.items()
        for start in range(0, len(ids), _IDS_PER_PROBE)
        for probe in graph.referring_to(graph.schema.models[name], ids[start:][:_IDS_PER_PROBE])
    ]
    whole = {name: where for name, where in probes if not where}
    return [*whole.items(), *(probe for probe in probes if probe[0] not in whole)]
