"""Writes and parses Hive-style partition folders, such as year=2024/country=NZ."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from urllib.parse import unquote

import pyarrow as pa

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import casting, values

NULL = "__HIVE_DEFAULT_PARTITION__"
LONGEST_NAME_BYTES = 255
_UNSAFE = re.compile(r"""[\x00-\x1f"#%'*/:=?\\\x7f{\[\]^]""")

Values = dict[str, str | None]


def is_partition(name: str) -> bool:
    return name.find("=") > 0


def folder_of(columns: Sequence[str], texts: Iterable[str | None]) -> str:
    """The partition folder for these values. It ends with a slash, unless there are no columns."""
    return "".join(f"{_name(*pair)}/" for pair in zip(columns, texts, strict=True))


def path_of(folder: str, stem: str) -> str:
    """Joins a partition folder and a file's stem.

    Spark fails on a folder `a=`, and so stores empty text under null. We do too, and add to the
    file's name how many folders up the null is really empty text.
    """
    upwards = enumerate(reversed(folder.split("/")[:-1]), 1)
    marks = "".join(f".empty{level}" for level, name in upwards if name.endswith("="))
    return folder.replace("=/", f"={NULL}/") + stem + marks


def _name(column: str, text: str | None) -> str:
    value = NULL if text is None else f"%5F{NULL[1:]}" if text == NULL else _escaped(text)
    name = re.sub(r"^\.", "%2E", f"{_escaped(column)}={value}")
    if len(name.encode()) > LONGEST_NAME_BYTES:
        raise GraphferryError(
            f"The column {column} has a value that is too long for the name of a folder "
            f"({LONGEST_NAME_BYTES} bytes). Leave it out of groupbyfields."
        )
    return name


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", text)


def values_of(path: str) -> Values:
    """Parses the partition values in a file's path, relative to the folder that is read."""
    *folders, file = path.split("/")
    found: Values = {}
    for place, name in enumerate(folders):
        if is_partition(name):
            column, text = name.split("=", 1)
            null = "" if f".empty{len(folders) - place}." in file else None
            found[_plain(column)] = null if text == NULL else _plain(text)
    return found


def _plain(text: str) -> str:
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:  # No writer escaped this, so the percent sign is its own.
        return text


def schema_of(found: Sequence[Values]) -> pa.Schema:
    names = dict.fromkeys(name for one in found for name in one)
    return pa.schema([(name, _type_of({one.get(name) for one in found})) for name in names])


def _type_of(distinct: set[str | None]) -> pa.DataType:
    """Infers a partition column's type. It must reproduce each value's text, so 007 stays text."""
    texts = pa.array(distinct - {None}, pa.string())
    for kind in (pa.int64(), pa.date32()):
        with suppress(casting.InexactError):
            if len(texts) and values.as_text(casting.cast(texts, kind, "")).equals(texts):
                return kind
    return pa.string()


def filled(batch: pa.RecordBatch, found: Values, schema: pa.Schema) -> pa.RecordBatch:
    """Adds the partition columns to a batch. If the file has such a column too, its values win."""
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    for name, kind in zip(schema.names, schema.types, strict=True):
        if name not in columns or columns[name].null_count == len(batch):
            value = casting.cast(pa.array([found.get(name)], pa.string()), kind, name)
            rows, is_null = len(batch), value.null_count
            columns[name] = pa.nulls(rows, kind) if is_null else pa.repeat(value[0], rows)
    return pa.record_batch([columns[name] for name in schema.names], schema=schema)
