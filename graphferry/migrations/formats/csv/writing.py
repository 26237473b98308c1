"""Formats rows as CSV, a column at a time. Arrow's own writer has only one way to quote."""

import re

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.formats.csv.syntax import DELIMITERS
from graphferry.migrations.formats.options import FormatOptions

_FORMULA = r"'*(?:[\t\r\n]|\s*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"
"""The start of a spreadsheet formula, with any apostrophes so that adding one can be undone."""
_NUMBER = r"^(-\d+|[-+](\d+[.,])*\d*[.,]\d+)([eE][-+]?\d+)?$"
"""Text that a spreadsheet reads as a number.

A plus with only digits is more likely a phone number.
"""


def unguarded(text: pa.Array) -> pa.Array:
    """Removes the apostrophe that was put before text which looks like a formula."""
    return pc.replace_substring_regex(text, f"^'({_FORMULA})", r"\1")


def lines(delimiter: str, options: FormatOptions, batch: pa.RecordBatch) -> bytes:
    named = zip(batch.schema.names, batch.columns, strict=True)
    fields = [_fields(array, name, delimiter, options) for name, array in named]
    fields[-1] = pc.binary_join_element_wise(fields[-1], options.line_sep, "")
    rows = pc.binary_join_element_wise(*fields, delimiter)
    size = pc.sum(pc.binary_length(rows), min_count=0).as_py()
    return rows.buffers()[2][:size].to_pybytes() if size else b""


def _fields(array: pa.Array, name: str, delimiter: str, options: FormatOptions) -> pa.Array:
    text, kind = values.as_text(array), array.type
    if not values.is_number(kind) and options.spreadsheet:
        guarded = pc.replace_substring_regex(text, f"^({_FORMULA})", r"'\1")
        text = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, guarded)
    is_plain = values.is_number(kind) or types.is_temporal(kind) or types.is_boolean(kind)
    is_usual = not (options.null_value or options.quote_all)
    if not (is_plain and is_usual and delimiter in DELIMITERS):
        text = _quoted(text, name, delimiter, options)
    return text.fill_null(options.null_value)


def _quoted(text: pa.Array, name: str, delimiter: str, options: FormatOptions) -> pa.Array:
    quote, escape = options.quote, options.escape or options.quote
    needs = rf"[{re.escape(delimiter + quote)}\r\n]|^(|{re.escape(options.null_value)})$"
    if not quote:
        if pc.match_substring_regex(text, needs).true_count:
            raise GraphferryError(
                f"A value of {name} needs quotes, and sparkoptions.quote is empty."
            )
        return text
    # Nor must a reader mistake the delimiter, trim a value, or find a byte order mark.
    doubts = rf"[{DELIMITERS}\x00]|^[\s\pZ\pC]|[\s\pZ\pC]$|^(?i:sep=)"
    is_quoted = pc.match_substring_regex(text, "" if options.quote_all else f"{needs}|{doubts}")
    if not is_quoted.true_count:
        return text
    inner = text if escape == quote else pc.replace_substring(text, escape, escape * 2)
    inner = pc.replace_substring(inner, quote, escape + quote)
    return pc.if_else(is_quoted, pc.binary_join_element_wise(quote, inner, quote, ""), text)
