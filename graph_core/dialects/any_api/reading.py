"""The source's settings that decide an API's models and rows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graph_core.exact_json import JsonObject


class Reading(NamedTuple):
    """What to read of an API. Each member is described in the source's config."""

    query: str | None = None
    variables: JsonObject = {}  # noqa: RUF012 (a tuple's default, which nothing changes)
    keys: Mapping[str, Sequence[str]] = {}
    cursor_field: str | None = None
    checks_totals: bool = True
    jobs: int = 4
