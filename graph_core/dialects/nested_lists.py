"""Finds out whether a server's row cap has shortened a list inside the rows of a query.

Beside each such list, the query asks for the same list without its first row. If the list is
whole, that probe is one row shorter. Under a cap, the next row moves up, and it is not.
"""

from typing import Any

from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject

PROBE = "_ferryRest_"
"""Goes before a list's name in the reply, to make the alias of its probe."""


def probe_arguments(given: JsonObject, limit: str) -> dict[str, int]:
    """Returns the arguments that differ in a list's probe. `limit` is `limit` or `first`."""
    shorter = {limit: max(given[limit] - 1, 0)} if limit in given else {}
    return {"offset": given.get("offset", 0) + 1} | shorter


def without_probes(model: str, value: Any) -> Any:
    """Removes the probes from a reply, in place. Raises ConfigError if one shows missing rows."""
    if type(value) is dict:
        for alias in [name for name in value if name.startswith(PROBE)]:
            name = alias.removeprefix(PROBE)
            if length_of(value.pop(alias)) >= (length := length_of(value.get(name))) > 0:
                raise ConfigError(
                    f"The server gives only the first {length:,} rows of the list {name} inside a "
                    f"{model}. Query that list's model at the root, where all rows are read page "
                    "by page, or give the list a limit of its own."
                )
    if type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            without_probes(model, item)
    return value


def length_of(rows: Any) -> int:
    """Counts the rows of a list, or of the list in a connection."""
    lists = rows.values() if type(rows) is dict else [rows]
    return max((len(found) for found in lists if type(found) is list), default=0)
