"""Turns batches into a model's records."""

from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from graph_core.errors import GraphferryError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model import literals
from graph_core.model.schema import Field, Model, Schema
from graph_core.model.values import JSON_TYPES
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.platforms.graph import shapes
from graphferry.migrations.platforms.graph.column_map import ColumnMap
from graphferry.migrations.platforms.graph.shapes import Path, Shape

_FAR_TIME = r"^-?infinity$|^\d{5,6}-\d\d-| BC$"
"""PostgreSQL holds these, and Arrow cannot parse them."""


class Records:
    """Converts batches of a migration's columns to a model's records."""

    def __init__(self, schema: Schema, model: Model, columns: pa.Schema, *, rounds: bool) -> None:
        """Raises if the columns do not fit the model. `rounds` means that Float has 32 bits."""
        self._model, self._rounds = model, rounds
        self._map = ColumnMap(schema, model)
        self._shape, self.columns = self._map.shape, self._map.columns
        for name in columns.names:
            if not (path := self._map.path_of(name)):
                raise self._unknown(name)
            self._map.take(name, path)
        self._map.check_complete(columns.names)

    def of(self, batch: pa.RecordBatch, *, keys_only: bool = False) -> list[JsonObject]:
        names = self._model.key if keys_only else [n for n in self._shape if self._map.has((n,))]
        return _zipped({name: self._gathered(batch, (name,), self._shape[name]) for name in names})

    def _unknown(self, name: str) -> GraphferryError:
        model = self._model.name
        if name in shapes.OWN_FIELDS and not self._model.is_plain:
            reason = f"The graph makes its own {name}, so the column {name} cannot be stored."
        else:
            hint = suggestion(name, self._map.places)
            reason = f"{model} has no field for the column {name}.{hint}"
        return GraphferryError(f"{reason} Rename it or leave it out, with mappings or sql.")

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


def _zipped(columns: dict[str, list[Any]]) -> list[JsonObject]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _masked(found: list[Any], array: pa.Array) -> list[Any]:
    return [v if valid else None for v, valid in zip(found, array.is_valid().tolist(), strict=True)]
