"""Writes a suggested mask as a mask file, with a reason beside each entry."""

import json
import logging
import re
from itertools import groupby

from destination_graph.privacy.suggest.sample import Samples
from destination_graph.privacy.suggest.suggestion import Suggestion
from graph_core.dialects.interface import Graph
from graph_core.errors import GraphferryError

log = logging.getLogger(__name__)

_HEADER = """\
# Suggested from the names of the fields, and from up to {rows:,} rows of each model.
# Read it before you use it, above all each `keep`: those values are copied as they are.
# Use it with --mask-strict, so that a field that fills up later stops the copy.
"""
_WIDEST = 44
_PLAIN = re.compile(r"(?!(null|true|false|yes|no|on|off)$)[a-z_][\w.?-]*", re.IGNORECASE)


def suggest_mask(graph: Graph, rows: int) -> str:
    """Samples `rows` rows of each model, and returns a mask file with none of their values."""
    suggestion = Suggestion(graph.schema, Samples(graph, rows))
    blocks = []
    for model, choices in groupby(suggestion.choices(), key=lambda found: found[0][0]):
        entries = []
        for (_, name), path, (mask, reason, is_unmasked) in choices:
            # With `?`, the mask still holds once the rows that have a member are gone.
            field = ".".join((name, *map(str, path))) + "?" * bool(path)
            entries.append((f"  {_quoted(field)}: {mask}", "NOT MASKED: " * is_unmasked + reason))
            if is_unmasked:
                log.warning("%s.%s is not masked: %s.", model, name, reason)
        width = min(max(len(entry) for entry, _ in entries), _WIDEST)
        lines = "".join(f"{entry:{width}}  # {reason}\n" for entry, reason in entries)
        blocks.append(f"{_quoted(model)}:\n{lines}")
    if not blocks:
        raise GraphferryError("The graph has no text or JSON values, so there is nothing to mask.")
    if suggestion.origins:
        log.warning(
            "The origins of %s hold a name or a login, and an origin takes no mask. Replace them "
            "with --origin or --map-origin.",
            ", ".join(suggestion.origins),
        )
    return "\n".join([_HEADER.format(rows=rows), *blocks])


def _quoted(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else json.dumps(name)
