"""Finds how two schemas differ in the models that are compared."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from graph_core.model.schema import Model, Schema
from graphferry.runner.report import SchemaReport


@dataclass
class SchemaDifferences:
    """The models and fields that only one graph has, and the fields whose types differ."""

    lacking: Counter[str] = field(default_factory=Counter)
    """The models and `model.field`s that the destination lacks, with their rows or values."""
    is_dropping: bool = False
    """The values of those fields are left out on request."""
    added: list[str] = field(default_factory=list)
    """What only the destination has."""
    retyped: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def loses_values(self) -> bool:
        return self.lacking.total() > 0 and not self.is_dropping

    def note(self, source: Schema, target: Schema, names: Collection[str]) -> None:
        if len(names) == len(source.models):
            self.added += sorted(target.models.keys() - source.models.keys())
        for name in sorted(names):
            if name not in target.models:
                self.lacking[name] += 0
                continue
            ours, theirs = _types(source.models[name]), _types(target.models[name])
            self.lacking.update({path: 0 for path in ours if path not in theirs})
            self.added += [path for path in theirs if path not in ours]
            self.retyped |= {
                path: {"source": kind, "destination": theirs[path]}
                for path, kind in ours.items()
                if theirs.get(path, kind) != kind
            }

    def report(self) -> SchemaReport:
        return SchemaReport(dict(self.lacking), self.added, self.retyped, self.loses_values)


def _types(model: Model) -> dict[str, str]:
    types = {f.name: f"[{f.type}]" if f.is_list else f.type for f in model.fields.values()}
    types |= {reference.name: reference.model for reference in model.references.values()}
    return {f"{model.name}.{name}": types[name] for name in model.data_names()}
