"""Random columns of every Arrow type, with the values at each type's edges."""

import struct
from decimal import Decimal

import pyarrow as pa
from pyarrow import types

from graphferry.migrations.arrow import values

_SECONDS = 9 * 10**9
"""About as far from 1970 as nanoseconds reach."""
_SCRAPS = [
    *"\"\\,;|\t\r\n '=-@\0\ufeff\u2028\x85aZé🚢",
    "\r\n",
    "NULL",
    "NaN",
    "007",
    "1.50",
    "sep=;",
]
_DOUBLES = [
    0.0,
    -0.0,
    0.1,
    1.0,
    1e22,
    5e-324,
    2.0**53 + 2,
    float("nan"),
    float("inf"),
    -float("inf"),
]
_JSON = ['{"a":1.50}', "[1,null]", '"text"', '""', "1" + "0" * 80, "true", "{}", '"1"', "1"]
LEAVES = [
    *map(
        pa.type_for_alias,
        ["null", "bool", "string", "large_string", "string_view", "binary", "large_binary"],
    ),
    *map(
        pa.type_for_alias,
        ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "date32", "date64"],
    ),
    *(
        pa.timestamp(unit, zone)
        for unit in values.UNITS_PER_SECOND
        for zone in (None, "Asia/Kathmandu")
    ),
    *map(pa.duration, values.UNITS_PER_SECOND),
    *(pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")),
    *(pa.decimal128(p, s) for p, s in ((1, 0), (10, 2), (38, 0), (38, 38), (5, -3))),
    *(pa.decimal256(76, 0), pa.decimal256(76, 40), pa.decimal64(12, 3)),
    *(pa.binary(3), pa.uuid(), pa.month_day_nano_interval(), values.JSON),
]


def random_table(random):
    rows = random.choice([1, 2, 9])
    names = _names(random)
    table = pa.table({n: random_array(random, random_type(random), rows + 1) for n in names})
    return pa.Table.from_batches(table.slice(1).to_batches(5))


def random_type(random, depth=2):
    shape = random.randrange(12) if depth else None
    if shape == 0:
        return random.choice([pa.list_, pa.large_list, lambda kind: pa.list_(kind, 2)])(
            random_type(random, depth - 1)
        )
    if shape == 1:
        return pa.struct([(name, random_type(random, depth - 1)) for name in _names(random)])
    if shape == 2:
        return pa.map_(random.choice([pa.string(), pa.int16()]), random_type(random, depth - 1))
    if shape == 3:
        return pa.dictionary(pa.int8(), pa.string())
    return random.choice(LEAVES)


def random_array(random, kind, rows):
    mask = pa.array([random.random() < 0.2 for _ in range(rows)], pa.bool_())
    if types.is_struct(kind):
        members = [random_array(random, field.type, rows) for field in kind]
        return pa.StructArray.from_arrays(members, fields=list(kind), mask=mask)
    if types.is_fixed_size_list(kind):
        items = random_array(random, kind.value_type, 2 * rows)
        return pa.FixedSizeListArray.from_arrays(items, type=kind, mask=mask)
    if not types.is_nested(kind):
        found = [None if null else _value(random, kind) for null in mask.to_pylist()]
        return pa.array(found, kind)
    offsets = [0]
    for null in mask.to_pylist():
        offsets.append(offsets[-1] + (0 if null else random.randrange(3)))
    if types.is_map(kind):
        keys = pa.array(range(offsets[-1]), pa.int16()).cast(kind.key_type)
        items = random_array(random, kind.item_type, len(keys))
        return pa.MapArray.from_arrays(offsets, keys, items, kind, mask=mask)
    lists = pa.LargeListArray if types.is_large_list(kind) else pa.ListArray
    return lists.from_arrays(offsets, random_array(random, kind.value_type, offsets[-1]), mask=mask)


def _names(random):
    return list(
        dict.fromkeys(_text(random).replace("\0", "") or "id" for _ in range(random.randint(1, 4)))
    )


def _text(random):
    return "".join(random.choices(_SCRAPS, k=random.randrange(4)))


def _between(random, least, most):
    return random.choice([least, most, 0, 1, max(least, -1), random.randint(least, most)])


def _value(random, kind):
    if types.is_integer(kind):
        least = -(2 ** (kind.bit_width - 1)) * types.is_signed_integer(kind)
        return _between(random, least, least + 2**kind.bit_width - 1)
    if types.is_floating(kind):
        code = {16: "e", 32: "f", 64: "d"}[kind.bit_width]
        return random.choice(
            [*_DOUBLES, *struct.unpack(f"9{code}", random.randbytes(9 * kind.byte_width))]
        )
    if types.is_decimal(kind):
        return Decimal(
            f"{_between(random, 1 - 10**kind.precision, 10**kind.precision - 1)}E{-kind.scale}"
        )
    if types.is_temporal(kind):
        return _ticks(random, kind)
    if values.is_bytes(kind) or kind == pa.uuid():
        return random.randbytes({pa.uuid(): 16, pa.binary(3): 3}.get(kind, random.randrange(4)))
    choices = {pa.null(): [None], pa.bool_(): [True, False]}.get(kind, [_text(random)])
    return random.choice(_JSON if values.is_json(kind) else choices)


def _ticks(random, kind):
    if types.is_interval(kind):
        return tuple(_between(random, -(2**bits), 2**bits - 1) for bits in (31, 31, 63))
    if types.is_date(kind):
        return _between(random, -719_162, 2_932_896) * (86_400_000 if kind == pa.date64() else 1)
    per_second = values.UNITS_PER_SECOND[kind.unit]
    if types.is_time(kind):
        return _between(random, 0, 86_400 * per_second - 1)
    return _between(random, -_SECONDS * per_second, _SECONDS * per_second)


def spelt(column):
    """Compares equal where values do, NaN and the sign of zero included."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return values.to_values(array, _leaf)


def _leaf(array):
    if types.is_temporal(array.type) and not types.is_interval(array.type):
        array = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    found = values.python_leaf(array)
    return [repr(v) if type(v) is float else v for v in found]


def present(found):
    """In a column, an absent member is null, and a double stands for its digits."""
    if isinstance(found, dict):
        return {name: present(member) for name, member in found.items() if member is not None}
    if isinstance(found, list):
        return list(map(present, found))
    return (type(found) is bool, Decimal(repr(found)) if type(found) is float else found)
