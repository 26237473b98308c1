"""Converts values to the Avro types of V1 entries, and refuses any that would change."""

from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from graph_core.dialects.faros_v1.avro_schema import EntrySchema
from graph_core.errors import RowError
from graph_core.exact_json import JsonObject
from graph_core.model import values
from graph_core.model.floats import single
from graph_core.model.schema import Field
from graph_core.model.values import EPOCH, Converter, kind_of

MILLISECOND = timedelta(milliseconds=1)
_PLAIN = {"string": "String", "boolean": "Boolean", "int": "Int", "long": "bigint"}
_decimal = values.converter(Field("", "float8"))


def millis(time: Any) -> int:
    """Converts a time, in any form that `values.timestamp` takes, to epoch milliseconds."""
    moment = values.timestamp(time)
    try:
        whole, rest = divmod(datetime.fromisoformat(moment) - EPOCH, MILLISECOND)
    except ValueError:
        raise ValueError("V1 takes only times in the years 1 to 9999") from None
    if rest:
        raise ValueError("the time has microseconds, and V1 keeps only milliseconds")
    return whole


def iso(milliseconds: int) -> str:
    return (EPOCH + milliseconds * MILLISECOND).isoformat()


def _double(value: Any) -> float:
    number = _decimal(value)
    if type(number) is str or Decimal(repr(float(number))) != number:
        raise ValueError("V1 cannot hold the number exactly in a 64-bit float")
    return float(number)


def _float(value: Any) -> float:
    return single(Decimal(repr(_double(value))))


class _MemberError(ValueError):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"Field {path}: {reason}.")
        self.path, self.reason = path, reason


class EntryValues:
    """Converts the fields of records to their Avro types."""

    def __init__(self, schema: EntrySchema) -> None:
        self._schema = schema
        self._records: dict[str, dict[str, Converter]] = {}

    def of(self, record: str, given: JsonObject) -> JsonObject:
        """Converts the given fields of a record, and adds none. Raises RowError."""
        try:
            return self._members(record, given)
        except _MemberError as error:
            raise RowError(
                f"{error} Change it with --transform, or name it in exclude_fields_map."
            ) from None

    def normalized(self, record: str, name: str, value: Any) -> Any:
        """Converts one field. A value that does not fit is left as it is, for `of` to refuse."""
        try:
            return self._members(record, {name: value})[name]
        except _MemberError:
            return value

    def _members(self, record: str, given: JsonObject) -> JsonObject:
        if (converters := self._records.get(record)) is None:
            fields = self._schema.fields(record).items()
            converters = self._records[record] = {n: self._nullable(kind) for n, kind in fields}
        held = {}
        for name, value in given.items():
            if name not in converters:
                if value is None:
                    continue
                known = ", ".join(converters)
                raise _MemberError(name, f"V1's {record} has no such field, only {known}")
            try:
                held[name] = converters[name](value)
            except _MemberError as error:
                raise _MemberError(f"{name}.{error.path}", error.reason) from None
            except ValueError as error:
                raise _MemberError(name, str(error)) from None
        return held

    def _nullable(self, kind: Any) -> Converter:
        takes_null = type(kind) is list and "null" in kind
        return partial(_or_null, self._converter(self._schema.defined(kind)), takes_null)

    def _converter(self, kind: JsonObject) -> Converter:
        match kind:
            case {"type": "record", "name": name}:
                return partial(self._record, name, dict.fromkeys(self._schema.fields(name)))
            case {"type": "array", "items": items}:
                return partial(_array, self._nullable(items))
            case {"type": "enum", "symbols": symbols}:
                return values.converter(Field("", "String", choices=tuple(symbols)))
            case {"logicalType": "timestamp-millis"}:
                return millis
            case {"type": "float" | "double" as width}:
                return _float if width == "float" else _double
            case {"type": plain} if plain in _PLAIN:
                return values.converter(Field("", _PLAIN[plain]))
        return partial(_unsupported, kind["type"])

    def _record(self, name: str, blank: JsonObject, value: Any) -> JsonObject:
        if type(value) is not dict:
            raise ValueError(f"expected an object, found {kind_of(value)}")
        return blank | self._members(name, value)


def _or_null(convert: Converter, takes_null: bool, value: Any) -> Any:
    if value is None and not takes_null:
        raise ValueError("V1 does not take a null here")
    return None if value is None else convert(value)


def _array(convert: Converter, value: Any) -> list[Any]:
    if type(value) is not list:
        raise ValueError(f"expected a list, found {kind_of(value)}")
    return [convert(item) for item in value]


def _unsupported(kind: str, _: Any) -> None:
    raise ValueError(f"its Avro type, {kind}, cannot be written")
