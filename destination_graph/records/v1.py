"""Reads the records of V1 queries, which name no model and keep the origin in `metadata`."""

from functools import cache
from typing import Any

from destination_graph.records.entries import Entry
from graph_core.model.schema import IS_PHANTOM, ORIGIN, Schema

_PLURALS = (("ies", "y"), ("s", ""), ("es", ""), ("", ""))


class V1Records:
    """Reshapes V1 records into the form that all others have."""

    def __init__(self, schema: Schema) -> None:
        self._models = schema.models
        self._model_at = cache(self._find_model)

    def unnested(self, data: Any) -> Any:
        """Makes `{vcs: {users: {nodes: ROWS}}}` into `{vcs_User: ROWS}`, and leaves all else."""
        path: list[str] = []
        held = data
        while type(held) is dict and len(held) == 1:
            [(name, held)] = held.items()
            if name == "nodes" and len(path) > 1 and type(held) is list:
                return {self._model_at(tuple(path)): held}
            if not path and (name in self._models or "__" in name):
                break
            path.append(name)
        return data

    def lift_metadata(self, entry: Entry) -> None:
        """Copies the origin and `isPhantom` from `metadata` into the row itself."""
        metadata = entry.body.get("metadata")
        if type(metadata) is dict and not entry.operation:
            model = self._models.get(entry.model)
            if model is None or not (model.is_plain or "metadata" in model.fields):
                lifted = {name: metadata[name] for name in (ORIGIN, IS_PHANTOM) if name in metadata}
                entry.body = lifted | entry.body

    def _find_model(self, path: tuple[str, ...]) -> str:
        """The model that a path lists. If the graph has none, the likeliest name, for the error."""
        *namespaces, listed = path
        plural = "_".join([*namespaces, listed[:1].upper() + listed[1:]])
        names = [plural.removesuffix(end) + one for end, one in _PLURALS if plural.endswith(end)]
        return next((name for name in names if name in self._models), names[0])
