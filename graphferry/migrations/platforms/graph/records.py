"""Finds the field that each column is for, and turns batches into a model's records."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from graph_core.errors import GraphferryError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model import literals
from graph_core.model.schema import Field, Model, Schema, expanded_member
from graph_core.model.values import JSON_TYPES
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.platforms.graph import shapes
from graphferry.migrations.platforms.graph.shapes import Path, Shape

_FAR_TIME = r"^-?infinity$|^\d{5,6}-\d\d-| BC$"
"""PostgreSQL holds these, and Arrow cannot parse them."""


class Records:
    """Maps a migration's columns to a model's fields, and converts batches to records.

    A reference is one column that holds its key, or a column for each part, such as `author_uid`.
    """

    def __init__(self, schema: Schema, model: Model, columns: pa.Schema, *, rounds: bool) -> None:
        """Raises if the columns do not fit the model. `rounds` means that Float has 32 bits."""
        self._model, self._rounds = model, rounds
        self._shape = shapes.of_model(schema, model)
        places = {mark.join(path): path for mark in "._" for path in _paths(self._shape)}
        places |= {name: (name,) for name in self._shape}
        self.columns: dict[Path, str] = {}
        for name in columns.names:
            if found := casting.same_name(name, places):
                self._take(name, places[found])
            else:
                raise self._unknown(name, places)
        for name in self._shape:
            if name in model.key or self._has((name,)):
                self._require((name,), self._shape[name])
        self._refuse_lone_expansions()

    def of(self, batch: pa.RecordBatch, *, keys_only: bool = False) -> list[JsonObject]:
        names = self._model.key if keys_only else [n for n in self._shape if self._has((n,))]
        return _zipped({name: self._gathered(batch, (name,), self._shape[name]) for name in names})

    def _take(self, name: str, path: Path) -> None:
        for taken, other in self.columns.items():
            if path[: len(taken)] == taken[: len(path)]:
                raise GraphferryError(f"The columns {other} and {name} are both for {path[0]}.")
        self.columns[path] = name

    def _has(self, path: Path) -> bool:
        return any(taken[: len(path)] == path for taken in self.columns)

    def _unknown(self, name: str, places: dict[str, Path]) -> GraphferryError:
        model = self._model.name
        if name in shapes.OWN_FIELDS and not self._model.is_plain:
            reason = f"The graph makes its own {name}, so the column {name} cannot be stored."
        else:
            reason = f"{model} has no field for the column {name}.{suggestion(name, places)}"
        return GraphferryError(f"{reason} Rename it or leave it out, with mappings or sql.")

    def _require(self, path: Path, shape: Shape) -> None:
        """Raises unless each part of a key has a column. Taking null for one would merge rows."""
        if path in self.columns:
            return
        if not isinstance(shape, dict):
            whose = self._model.name if path[0] in self._model.key else path[0]
            raise GraphferryError(
                f"The key of {whose} needs a column {'_'.join(path)}. Its values may be null."
            )
        for name, member in shape.items():
            self._require((*path, name), member)

    def _refuse_lone_expansions(self) -> None:
        """Refuses a generated field, such as `statusDetail`, without its JSON field."""
        fields = {} if self._model.is_plain else self._model.fields
        for name in (path[0] for path in self.columns if path[0] in fields):
            for whole in (f.name for f in fields.values() if f.type == "jsonb"):
                is_part = fields[name].generated and expanded_member(name, whole)
                if is_part and not self._has((whole,)):
                    raise GraphferryError(f"The graph works {name} out from {whole}. Give that.")

    def _gathered(self, batch: pa.RecordBatch, path: Path, shape: Shape) -> list[Any]:
        if name := self.columns.get(path):
            array = batch[name]
            if isinstance(shape, Field) and values.is_json(shapes.arrow_type(shape, {})):
                array = values.for_json_column(array, batch.schema.field(name))
                if shape.type in JSON_TYPES:
                    read = partial(literals.of_json, keeps_spacing=shape.type == "json")
                    texts = casting.cast(array, values.JSON, name).to_pylist()
                    return [None if text is None else read(text) for text in texts]
            return self._values(array, shape, name)
        assert isinstance(shape, dict)
        keys = _zipped({n: self._gathered(batch, (*path, n), part) for n, part in shape.items()})
        # An outer join leaves every part null where there is no row to refer to.
        return [key if any(part is not None for part in key.values()) else None for key in keys]

    def _values(self, array: pa.Array, shape: Shape, name: str) -> list[Any]:
        """Converts a column to JSON values. The destination's parser validates them further."""
        if types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if array.null_count == len(array):
            return [None] * len(array)
        if isinstance(shape, Field):
            return values.to_values(self._scalars(array, shape, name))
        if isinstance(shape, dict):
            return self._references(array, shape, name)
        if not values.is_list(array.type):
            array = casting.cast(array, shapes.arrow_type(shape, {}), name)
        inner, spans = values.list_items(array)
        items = self._values(inner, shape[0], name)
        return _masked([items[start:end] for start, end in spans], array)

    def _references(self, array: pa.Array, key: dict[str, Shape], name: str) -> list[Any]:
        if not types.is_struct(array.type):
            with suppress(casting.InexactError):
                found = values.to_values(casting.cast(array, values.JSON, name))
                if all(v is None or (type(v) is dict and v.keys() == key.keys()) for v in found):
                    return found
        elif set(array.type.names) == key.keys():
            parts = zip(array.type.names, array.flatten(), strict=True)
            keys = _zipped({n: self._values(part, key[n], f"{name}.{n}") for n, part in parts})
            return _masked(keys, array)
        raise GraphferryError(
            f"The column {name} is a reference, so it must hold a key and no more: a struct of "
            f"{', '.join(key)}. Or give a column for each part, as in {name}_{next(iter(key))}."
        )

    def _scalars(self, array: pa.Array, field: Field, name: str) -> pa.Array:
        kind = shapes.arrow_type(field, {})
        if field.type == "Float" and self._rounds:
            kind = pa.float32()
        if values.is_bytes(array.type) and field.type != "String" and not values.is_json(kind):
            raise GraphferryError(f"The column {name} is binary. Convert it to text with sql.")
        if values.is_text(array.type) and types.is_temporal(kind):
            is_far = pc.match_substring_regex(text := array.cast(pa.string()), _FAR_TIME)
            near = casting.cast(pc.if_else(is_far, None, text), kind, name)
            return pc.if_else(is_far, text, values.as_text(near))
        return casting.cast(array, kind, name)


def _paths(shape: dict[str, Shape], within: Path = ()) -> Iterator[Path]:
    for name, member in shape.items():
        yield (*within, name)
        if isinstance(member, dict):
            yield from _paths(member, (*within, name))


def _zipped(columns: dict[str, list[Any]]) -> list[JsonObject]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _masked(found: list[Any], array: pa.Array) -> list[Any]:
    return [v if valid else None for v, valid in zip(found, array.is_valid().tolist(), strict=True)]
