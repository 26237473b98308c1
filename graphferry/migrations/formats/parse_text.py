"""Parses numbers, booleans and times from text, in the formats that people write them in."""

import re
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from graphferry.migrations.arrow import casting, values
from graphferry.migrations.formats.options import FormatOptions
from graphferry.migrations.platform_api import Batches

_DIRECTIVES = {
    letters: directive
    for directive, patterns in {
        "%Y": "yyyy uuuu y",
        "%y": "yy",
        "%m": "M MM",
        "%b": "MMM",
        "%B": "MMMM",
        "%d": "d dd",
        "%a": "E EEE",
        "%A": "EEEE",
        "%H": "H HH",
        "%I": "h hh",
        "%p": "a",
        "%M": "m mm",
        "%S": "s ss",
        "%f": "S SS SSS SSSS SSSSS SSSSSS",
        "%z": "X XX XXX xx xxx Z",
    }.items()
    for letters in patterns.split()
}
_SHAPES = {
    pa.bool_(): "(?i:true|false)",
    pa.date32(): r"\d{4}-\d\d-\d\d",
    pa.timestamp("us"): r"\d{4}-\d\d-\d\d[ T][\d:.]+",
    pa.timestamp("us", "UTC"): r"\d{4}-\d\d-\d\d[ T][\d:.]+(Z|\+00(:00)?)",
}


def directives(pattern: str) -> str:
    """Translates Spark's date or time pattern to strptime's. Raises ValueError."""

    def translated(part: re.Match[str]) -> str:
        if part[0].startswith("'"):
            return part[0][1:-1] or "'"
        if part[0] not in _DIRECTIVES:
            raise ValueError(f"{part[0]} is not supported in the pattern {pattern}")
        return _DIRECTIVES[part[0]]

    found = re.sub(r"'[^']*'|([A-Za-z])\1*|[][]", translated, pattern.replace("%", "%%"))
    has_year = "%Y" in found or "%y" in found
    if found and (not has_year or ("%I" in found) != ("%p" in found)):
        raise ValueError(f"the pattern {pattern} needs a year, and either HH or both hh and a")
    return found


def is_parsed(kind: pa.DataType) -> bool:
    """Whether text has to be parsed to give this type: a number, a time or a boolean."""
    return bool(values.is_number(kind) or types.is_temporal(kind) or types.is_boolean(kind))


def parse(options: FormatOptions, text: pa.Array, kind: pa.DataType, column: str) -> pa.Array:
    """Converts text to the type, by the options' formats. An error hints at the option to set."""
    try:
        if is_parsed(kind):
            text = standard(options, pc.utf8_trim_whitespace(text), kind)
            text = pc.if_else(pc.equal(text, ""), None, text)
        return casting.cast(text, kind, column)
    except casting.InexactError as error:
        if key := _key_for(kind):
            error.add_note(f" If it is only in another format, set sparkoptions.{key}.")
        raise


def _key_for(kind: pa.DataType) -> str:
    if types.is_date(kind):
        return "dateFormat, such as dd/MM/yyyy"
    if types.is_timestamp(kind):
        return "timestampFormat, such as dd/MM/yyyy HH:mm"
    return "decimalSeparator or nullValue" if values.is_number(kind) else ""


def standard(options: FormatOptions, text: pa.Array, kind: pa.DataType) -> pa.Array:
    """Rewrites the text in the standard form that `casting.cast` reads."""
    if types.is_boolean(kind):
        text = pc.replace_substring_regex(text, "(?i)^(t|y|yes)$", "true")
        return pc.replace_substring_regex(text, "(?i)^(f|n|no)$", "false")
    if values.is_number(kind):
        text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    if values.is_number(kind) and (point := options.decimal_separator):
        mark = f"[{',' if point == '.' else '.'} '\u2019\xa0\u202f]"
        grouped = rf"^[+-]?[1-9]\d?\d?({mark}\d\d\d)+([{point}]\d*)?$"
        # A mark in any other place leaves no number, so 1.5 is never 15.
        bare, spoilt = (pc.replace_substring_regex(text, mark, by) for by in ("", "?"))
        text = pc.if_else(pc.match_substring_regex(text, grouped), bare, spoilt)
        return pc.replace_substring(text, point, ".")
    if types.is_date(kind):
        text = _in_iso(text, options.date_format)
        return pc.replace_substring_regex(text, r"[ T]00:00(:00(\.0+)?)?$", "")
    return _in_iso(text, options.timestamp_format) if types.is_timestamp(kind) else text


def _in_iso(text: pa.Array, pattern: str) -> pa.Array:
    """Rewrites dates and times as ISO 8601. Arrow's strptime would accept 30 February."""
    if not pattern:  # With the year first, the month is always next.
        return pc.replace_substring_regex(text, r"^(\d{4})[/.](\d\d)[/.](\d\d)", r"\1-\2-\3")
    layout = directives(pattern)

    def formatted(given: str) -> str:
        try:
            time = datetime.strptime(given, layout)  # noqa: DTZ007
        except ValueError:
            return given and "?"
        return (time.replace(2000 + time.year % 100) if "%y" in layout else time).isoformat()

    coded = text.dictionary_encode()
    return pa.array(map(formatted, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def inferred(schema: pa.Schema, batches: Batches) -> pa.Schema:
    """Infers each text column's type: the first one that reproduces the text of all its values."""
    kinds: dict[int, list[pa.DataType]] = {}
    for batch in batches:
        for place, column in enumerate(batch.columns):
            if len(text := column.drop_null()):
                scale = min(len(text[0].as_py().partition(".")[2]), 38)
                every = [pa.int64(), pa.float64(), pa.decimal128(38, scale), *_SHAPES]
                kinds[place] = [kind for kind in kinds.get(place, every) if _keeps(text, kind)]
    return pa.schema([f.with_type([*kinds.get(p, ()), f.type][0]) for p, f in enumerate(schema)])


def _keeps(text: pa.Array, kind: pa.DataType) -> bool:
    if kind in _SHAPES and pc.match_substring_regex(text, f"^{_SHAPES[kind]}$").false_count:
        return False
    try:
        formatted = values.as_text(casting.cast(text, kind, ""))
    except casting.InexactError:
        return False
    if types.is_floating(kind):
        text = pc.replace_substring_regex(text, r"\.0$", "")
    return kind in _SHAPES or bool(formatted.equals(text))
