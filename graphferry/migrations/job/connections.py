"""Gives each source and destination the keys of the connection that it names."""

from collections.abc import Callable, Sequence
from typing import Any

from graph_core.errors import ConfigError, suggestion
from graph_core.exact_json import JsonObject

Place = Callable[[Sequence[str | int]], str]
"""Says where in the job's file the value at a path is."""


def resolved(document: JsonObject, place: Place) -> JsonObject:
    """Gives the job without `connections`. An end's own keys win over its connection's."""
    known = document.get("connections") or {}
    if not (isinstance(known, dict) and isinstance(document.get("migrations"), list)):
        return document if isinstance(known, dict) else _refuse(place, [])

    def end(given: Any, *path: str | int) -> Any:
        keys = {"connection": given} if isinstance(given, str) and given and known else given
        if not (isinstance(keys, dict) and "connection" in keys):
            return given
        if (name := str(keys["connection"])) not in known:
            hint = suggestion(name, known) or " Define it under connections."
            shown = name if name.replace("-", "_").isidentifier() else "of that name"
            where = place([*path, "connection"])
            raise ConfigError(f"{where}: there is no connection {shown}.{hint}")
        if not isinstance(known[name], dict):
            _refuse(place, [name])
        return known[name] | {key: value for key, value in keys.items() if key != "connection"}

    def migration(number: int, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        at = ("migrations", number)
        ends = {key: end(given[key], *at, key) for key in ("source", "destination") if key in given}
        if isinstance(sources := given.get("sources"), list):
            ends["sources"] = [end(one, *at, "sources", n) for n, one in enumerate(sources)]
        return given | ends

    job = {key: value for key, value in document.items() if key != "connections"}
    return job | {"migrations": [migration(*pair) for pair in enumerate(job["migrations"])]}


def _refuse(place: Place, path: list[str]) -> Any:
    raise ConfigError(
        f"{place(['connections', *path])}: connections takes names, each with keys such as "
        "platform and server."
    )
