"""Validates a row against the destination's schema and puts it in canonical form."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from destination_graph.records.entries import is_phantom
from graph_core import exact_json
from graph_core.errors import RowError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Key, Row
from graph_core.model.schema import IS_PHANTOM, ORIGIN, REFRESHED_AT, Model, Schema, expanded_member
from graph_core.model.values import converter, key_converter, kind_of

_TYPES_WITH_MANY_FORMATS = ("numeric", "Float", "float8", "jsonb")
_BOOKKEEPING = ("id", ORIGIN, IS_PHANTOM, REFRESHED_AT, "metadata")
_MAX_RECENT, _MAX_RECENT_BYTES = 2000, 1000


class _FieldError(Exception):
    def __init__(self, path: str, reason: str) -> None:
        self.path, self.reason = path, reason


class _Shape:
    """How to read one model's fields: all of a row's, or the key alone of a reference's."""

    def __init__(self, model: Model, converters: dict[str, Callable[[Any], Any]]) -> None:
        self.model, self.converters = model, converters
        generated = (field.name for field in model.fields.values() if field.generated)
        bookkeeping = () if model.is_plain else _BOOKKEEPING
        # 1.50 and 1.5 are one key, but a plain table stores the digits that it is given.
        self.exact_keys = {
            name: converter(field)
            for name in (model.key if model.is_plain else ())
            if (field := model.fields[name]).is_list or field.type in _TYPES_WITH_MANY_FORMATS
        }
        self.ignored = {"__typename", *bookkeeping, *generated, *model.reverse_fields}


class RowParser:
    """Parses JSON rows into `Row`s. A bad one raises a RowError that names the field."""

    def __init__(self, schema: Schema, *, drop_unknown: bool) -> None:
        self.dropped = Counter[str]()
        """Values that have no place in the destination, by `model.field`."""
        self.schema, self._drop_unknown = schema, drop_unknown
        self._row_shapes: dict[str, _Shape] = {}
        self._key_shapes: dict[str, _Shape] = {}
        self._recent_keys = defaultdict[str, dict[bytes, Key]](dict)
        self._drops = 0

    def row(self, name: str, given: JsonObject) -> Row:
        shape = self._row_shapes.get(name) or self._new_shape(name, keys_only=False)
        try:
            values = self._values(shape, given)
            key = self._take_key(shape.model, values)
        except _FieldError as error:
            raise RowError(f"Field {error.path}: {error.reason}") from None
        if shape.model.is_plain:
            for part, convert in shape.exact_keys.items():
                values[part] = None if given[part] is None else convert(given[part])
            return Row(name, key, values)
        if phantom := is_phantom(given):
            values.pop(ORIGIN, None)
        return Row(name, key, values, phantom)

    def key(self, name: str, given: Any) -> Key:
        """Parses a reference, or the key of a row that was read from a graph and so is valid."""
        shape = self._key_shapes.get(name) or self._new_shape(name, keys_only=True)
        if type(given) is not dict:
            raise ValueError(f"expected the key of a {name} as an object, found {kind_of(given)}")
        return self._take_key(shape.model, self._values(shape, given))

    def _reference(self, name: str) -> Callable[[Any], Key]:
        """Makes the converter of a reference. Many rows refer to the same few, so it caches."""
        recent, encode = self._recent_keys[name], exact_json.encode

        def parse(given: Any) -> Key:
            if (key := recent.get(text := encode(given))) is None:
                drops = self._drops
                key = self.key(name, given)
                if len(recent) >= _MAX_RECENT:
                    recent.clear()
                if drops == self._drops and len(text) <= _MAX_RECENT_BYTES:  # Each drop is counted.
                    recent[text] = key
            return key

        return parse

    def _values(self, shape: _Shape, given: JsonObject) -> JsonObject:
        values, converters = {}, shape.converters
        for name, value in given.items():
            if convert := converters.get(name):
                try:
                    values[name] = None if value is None else convert(value)
                except ValueError as error:
                    raise _FieldError(name, f"{error}.") from None
                except _FieldError as error:
                    raise _FieldError(f"{name}.{error.path}", error.reason) from None
            elif name not in shape.ignored:
                values |= self._implied_values(shape, name, given)
        return values

    def _take_key(self, model: Model, values: JsonObject) -> Key:
        try:
            return tuple(map(values.pop, model.key))
        except KeyError as missing:
            # Taking it for null would merge rows that differ in it.
            raise _FieldError(
                missing.args[0],
                f"it is missing, and the key of {model.name} is "
                f"{{ {key_selection(self.schema, model)} }}. Give it, as null if it has no value.",
            ) from None

    def _implied_values(self, shape: _Shape, name: str, given: JsonObject) -> JsonObject:
        """Handles a name that is not a writable field. Returns any values that it implies."""
        model, value = shape.model, given[name]
        for reference in model.references.values():
            if name == reference.column:
                if reference.name in given or reference.name not in shape.converters:
                    return {}
                if value is None:
                    return {reference.name: None}
                target = key_selection(self.schema, self.schema.models[reference.model])
                raise _FieldError(
                    name,
                    "an id means nothing in another graph. "
                    f"Select `{reference.name} {{ {target} }}` instead.",
                )
        if value is None or (value == [] and name in model.back_references):
            return {}
        is_known = name in model.fields or name in model.references
        if is_known or model.is_plain or not is_expansion(model, name, given):
            self._drop_or_refuse(model, name)
        return {}

    def _drop_or_refuse(self, model: Model, name: str) -> None:
        if self._drop_unknown:
            self.dropped[f"{model.name}.{name}"] += 1
            self._drops += 1
            return
        if name in model.back_references:
            listed = model.back_references[name]
            lack = f"it lists rows of {listed}, which need records of their own."
        elif name in model.fields or name in model.references:
            lack = f"a reference writes only a key, so this needs a {model.name} record of its own."
        else:
            hint = suggestion(name, model.data_names())
            lack = f"the destination's {model.name} has no such field.{hint}"
        raise _FieldError(
            name,
            f"{lack} To leave it out, name it in exclude_fields_map, or set "
            "`unknown_fields: drop` (--drop-unknown).",
        )

    def _new_shape(self, name: str, *, keys_only: bool) -> _Shape:
        model = self.schema.model(name, RowError)
        if not model.key:
            raise RowError(
                f"{name} has no natural key in the destination, so it cannot be written."
            )
        converters = {
            part: self._reference(model.references[part].model)
            if part in model.references
            else (key_converter if part in model.key else converter)(model.fields[part])
            for part in (model.key if keys_only else {*model.data_names(), *model.key})
        }
        shapes = self._key_shapes if keys_only else self._row_shapes
        shapes[name] = _Shape(model, converters)
        return shapes[name]


def key_selection(schema: Schema, model: Model, within: tuple[str, ...] = ()) -> str:
    """A model's key as a query would select it, for error messages."""
    return " ".join(
        f"{name} {{ {key_selection(schema, schema.models[target], (*within, target))} }}"
        if name in model.references and (target := model.references[name].model) not in within
        else name
        for name in model.key
    )


def is_expansion(model: Model, name: str, given: JsonObject) -> bool:
    """Whether the source generates the field from a JSON one, as `statusDetail` from `status`."""
    for column, held in given.items():
        if type(held) is dict and expanded_member(name, column) in held:
            return column not in model.references
    return any(
        field.type == "jsonb" and expanded_member(name, field.name) in ("category", "detail")
        for field in model.fields.values()
    )
