"""Finds the field, or the part of a reference's key, that each column is for."""

from collections.abc import Collection, Iterator

from graph_core.errors import GraphferryError
from graph_core.model.schema import Model, Schema, expanded_member
from graphferry.migrations.arrow import casting
from graphferry.migrations.platforms.graph import shapes
from graphferry.migrations.platforms.graph.shapes import Path, Shape


class ColumnMap:
    """The columns that have been found for a model's fields.

    A reference is one column that holds its key, or a column for each part, such as `author_uid`
    or `author.uid`.
    """

    def __init__(self, schema: Schema, model: Model) -> None:
        self._model, self.shape = model, shapes.of_model(schema, model)
        self.places = {mark.join(path): path for mark in "._" for path in _paths(self.shape)}
        self.places |= {name: (name,) for name in self.shape}
        self.columns: dict[Path, str] = {}

    def path_of(self, name: str) -> Path | None:
        return self.places[found] if (found := casting.same_name(name, self.places)) else None

    def take(self, name: str, path: Path) -> None:
        for taken, other in self.columns.items():
            if path[: len(taken)] == taken[: len(path)]:
                raise GraphferryError(f"The columns {other} and {name} are both for {path[0]}.")
        self.columns[path] = name

    def has(self, path: Path) -> bool:
        return any(taken[: len(path)] == path for taken in self.columns)

    def check_complete(self, names: Collection[str]) -> None:
        """Raises if the columns that were taken of `names` could not be written by themselves."""
        spare = set(names).difference(self.columns.values())
        for name, member in self.shape.items():
            if name in self._model.key or self.has((name,)):
                self._require((name,), member, spare)
        self._refuse_lone_expansions()

    def _require(self, path: Path, shape: Shape, spare: Collection[str]) -> None:
        """Raises unless each part of a key has a column. Taking null for one would merge rows."""
        if path in self.columns:
            return
        if not isinstance(shape, dict):
            whose, needed = (
                self._model.name if path[0] in self._model.key else path[0],
                "_".join(path),
            )
            others = f" No field is known for {', '.join(sorted(spare)[:5])}." * bool(spare)
            raise GraphferryError(
                f"The key of {whose} needs a column {needed}. Its values may be null.{others}"
            )
        for name, member in shape.items():
            self._require((*path, name), member, spare)

    def _refuse_lone_expansions(self) -> None:
        """Refuses a generated field, such as `statusDetail`, without its JSON field."""
        fields = {} if self._model.is_plain else self._model.fields
        for name in (path[0] for path in self.columns if path[0] in fields):
            for whole in (f.name for f in fields.values() if f.type == "jsonb"):
                is_part = fields[name].generated and expanded_member(name, whole)
                if is_part and not self.has((whole,)):
                    raise GraphferryError(f"The graph works {name} out from {whole}. Give that.")


def _paths(shape: dict[str, Shape], within: Path = ()) -> Iterator[Path]:
    for name, member in shape.items():
        yield (*within, name)
        if isinstance(member, dict):
            yield from _paths(member, (*within, name))
