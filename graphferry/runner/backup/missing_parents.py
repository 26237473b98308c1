"""Completes a backup of plain tables with the parents that were added while it ran.

Tables are read one after another, so a child can be read and its parent not. A file does not
enforce foreign keys, but the database that it is restored to does.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from destination_graph import DestinationConfig, write_records
from graph_core.dialects.interface import Condition, Graph, Span
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import ForeignKey
from graphferry.local_graph.integrity.constraints import MissingParent, missing_parents
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.tracker import Tracker
from source_graphql import matching_any

MAX_ROUNDS = 20
"""Each fetches one more generation: a parent may itself be new, and have a new parent."""
_LOOKUPS_PER_REQUEST = 200

Read = tuple[str, Condition | None]


def fetch_missing_parents(
    source: Graph,
    target: ConnectorSetup,
    children: Collection[str],
    parents: Collection[str],
    tracker: Tracker,
) -> int:
    """Copies the parent rows that the file lacks. Returns 0, or the exit code for skipped rows.

    Rows that lack their parent in the source too are left as they are.
    """
    assert target.file
    of_mirror = ("mirror", "mirror_changes", "keep_origins")
    adding = {k: v for k, v in target.config.items() if k not in of_mirror}
    config = DestinationConfig.parse(adding)
    # The source does not know a masked value, so it cannot be asked for the row that has it.
    can_look_up = not (config.mask or config.redact_fields_map)
    asked, code = set[MissingParent](), 0
    for _ in range(MAX_ROUNDS):
        found = set(missing_parents(target.file, children, parents))
        if found <= asked:
            if can_look_up and not code:
                _check_source_has(source, list(found))
            return code
        new, asked = found - asked, asked | found
        names = {gap.link.model for gap in new}
        reads = _lookups(source, new) if can_look_up else ((name, None) for name in sorted(names))
        code = write_records(config, _records(source, reads, tracker), tracker.add_progress) or code
        children = {*children, *names}
    raise GraphferryError(
        f"After {MAX_ROUNDS} rounds of fetching parents, rows of the backup still lack theirs. "
        "Run the copy again when fewer rows are being added."
    )


def _lookups(source: Graph, wanted: set[MissingParent]) -> Iterator[Read]:
    by_link = defaultdict[ForeignKey, list[JsonObject]](list)
    for gap in wanted:
        by_link[gap.link].append(gap.under(gap.link.target_columns))
    for link, keys in by_link.items():
        for start in range(0, len(keys), _LOOKUPS_PER_REQUEST):
            some = keys[start : start + _LOOKUPS_PER_REQUEST]
            yield link.model, matching_any(source.schema, source.schema.models[link.model], some)


def _records(source: Graph, reads: Iterable[Read], tracker: Tracker) -> Iterator[JsonObject]:
    for name, where in reads:
        for page in source.scan(source.schema.models[name], where=where).pages(Span()):
            tracker.add({"read": {name: len(page.rows)}})
            yield from ({name: row} for row in page.rows)


def _check_source_has(source: Graph, remaining: list[MissingParent]) -> None:
    """Refuses a row without a parent, unless the source has that row too."""
    schema = source.schema
    probes = [
        (gap.child, matching_any(schema, schema.models[gap.child], [gap.under(gap.link.columns)]))
        for gap in remaining
    ]
    for gap, is_there in zip(remaining, source.exists(probes), strict=True):
        if not is_there:
            raise GraphferryError(
                f"The backup could not be restored: rows of {gap.child} refer to a "
                f"{gap.link.model} that it does not hold, and the source has neither any more. "
                "Run the copy again with --mirror, which removes them."
            )
