"""For each field of a V1 query: what to select in V2, and how to turn the reply into V1's."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from graph_core.dialects.faros_v1 import query_tree
from graph_core.dialects.faros_v1.avro_values import MILLISECOND, millis
from graph_core.dialects.faros_v1.on_v2.filters import v2_arguments
from graph_core.dialects.faros_v1.query_tree import TYPE_NAME, Selected
from graph_core.errors import ConfigError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model import values
from graph_core.model.schema import REFRESHED_AT, Field, Model, Schema
from graph_core.model.values import EPOCH, Converter, kind_of

_long, _double = (values.converter(Field("", kind)) for kind in ("bigint", "float8"))


class TranslatedField(NamedTuple):
    """A V1 field's selection in V2, and the function that gets its V1 value from the reply."""

    selection: str
    value: Callable[[JsonObject], Any]
    """Takes the V2 row. Raises ValueError for what V1 could not have held."""


class Translator:
    """Translates the fields of one V1 query."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._aliases = schema, 0

    def row(self, model: Model, parent: Selected) -> TranslatedField:
        part = self._object(parent, partial(self._field, model))
        return part._replace(selection=part.selection or "__typename")

    def _object(
        self, parent: Selected, translate: Callable[[Selected], TranslatedField]
    ) -> TranslatedField:
        parts = {
            child.key: _constant(parent.type.name) if child.name == TYPE_NAME else translate(child)
            for child in parent.children
        }
        selection = " ".join(filter(None, (part.selection for part in parts.values())))
        return TranslatedField(
            selection, lambda row: {key: part.value(row) for key, part in parts.items()}
        )

    def _field(self, model: Model, field: Selected) -> TranslatedField:
        if field.name == "metadata":
            return self._object(field, partial(self._column, model))
        if query_tree.listed_model(field.type):
            return self._object(field, lambda _: self._nodes(model, field))
        if query_tree.is_model(field.type):
            inner = self.row(self._target(model, field, field.type.name), field)
            return self._select(model, field.name, f" {{ {inner.selection} }}", _one(inner.value))
        if field.children and not field.is_list and field.name not in model.fields:
            # V2 may show an embedded object only through its members, as `envCategory`.
            return self._object(field, partial(self._column, model, prefix=field.name))
        return self._column(model, field)

    def _nodes(self, model: Model, connection: Selected) -> TranslatedField:
        nodes = query_tree.nodes_of(connection)
        inner = self.row(self._target(model, connection, nodes.type.name), nodes)
        rest = f"{v2_arguments(connection)} {{ {inner.selection} }}"
        return self._select(model, connection.name, rest, partial(_many, inner.value))

    def _column(self, model: Model, field: Selected, prefix: str = "") -> TranslatedField:
        name = prefix + field.name[0].upper() + field.name[1:] if prefix else field.name
        if name not in model.fields:
            raise _missing_field(model, prefix or name)
        convert = _refreshed_at if name == REFRESHED_AT else _converter(field, in_list=False)
        return self._select(model, name, "", convert)

    def _target(self, model: Model, field: Selected, name: str) -> Model:
        if field.name not in (*model.references, *model.back_references, *model.reverse_fields):
            raise _missing_field(model, field.name)
        return self._schema.model(name, ConfigError)

    def _select(self, model: Model, name: str, rest: str, convert: Converter) -> TranslatedField:
        """Selects a V2 field under a new alias, so that two uses of it cannot collide."""
        self._aliases += 1
        alias = f"f{self._aliases}"

        def value(row: JsonObject) -> Any:
            try:
                return convert(row[alias])
            except ValueError as error:
                raise ValueError(f"in {model.name}.{name}, {error}") from None

        return TranslatedField(f"{alias}: {name}{rest}", value)


def _constant(value: str) -> TranslatedField:
    return TranslatedField("", lambda _: value)


def _missing_field(model: Model, name: str) -> ConfigError:
    hint = suggestion(name, [*model.fields, *model.references, *model.back_references])
    return ConfigError(f"The query selects {model.name}.{name}, which the V2 graph lacks.{hint}")


def _many(convert: Converter, rows: Any) -> list[Any]:
    """Converts related rows to a list. A relation may be to-one in V2 and to-many in V1."""
    return [convert(row) for row in (rows if type(rows) is list else [rows]) if row is not None]


def _one(convert: Converter) -> Converter:
    def one(held: Any) -> Any:
        if len(rows := _many(convert, held)) > 1:
            raise ValueError("V2 has several rows where V1 has one")
        return rows[0] if rows else None

    return one


def _refreshed_at(time: str) -> str:
    """Converts `refreshedAt` to whole milliseconds, as V1 would have stamped it."""
    return str((datetime.fromisoformat(time) - EPOCH) // MILLISECOND)


def _converter(field: Selected, *, in_list: bool) -> Converter:
    convert = (
        _embedded(field, in_list or field.is_list) if field.children else _leaf(field, in_list)
    )

    def items(value: Any) -> Any:
        if value is None:
            return [] if field.children else None
        if type(value) is not list:
            raise ValueError(f"expected a list, found {kind_of(value)}")
        return [None if item is None else convert(item) for item in value]

    return items if field.is_list else lambda value: None if value is None else convert(value)


def _embedded(field: Selected, in_list: bool) -> Converter:
    members = [(child, _converter(child, in_list=in_list)) for child in field.children]

    def embedded(value: Any) -> JsonObject:
        if type(value) is not dict:
            raise ValueError(f"expected an object, found {kind_of(value)}")
        value = value | {TYPE_NAME: field.type.name}
        return {child.key: convert(value.get(child.name)) for child, convert in members}

    return embedded


def _leaf(field: Selected, in_list: bool) -> Converter:
    match field.type.name:
        case "Timestamp":
            return millis if in_list else lambda time: str(millis(time))
        case "Long":
            return lambda number: str(_long(number))
        case "Float" | "Double":
            return _double
    return lambda value: value
