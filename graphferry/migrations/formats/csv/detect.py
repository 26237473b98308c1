"""Detects a CSV file's delimiter, escape character and title lines, where the job does not say."""

from collections.abc import Sequence

import regex

from graph_core.errors import GraphferryError
from graphferry.migrations.formats.csv.syntax import ABOVE_THE_HEADER, DELIMITERS, inside_quotes
from graphferry.migrations.formats.options import FormatOptions

BACKSLASH_MARK = ".c000"
"""The part of a file's name that means backslash escapes: in Spark's files, and in ours."""
_MARKED = regex.compile(r"part-.*[-.]c\d{3}\.csv")
_SPARKS_OWN = regex.compile(r"-\w{8}(-\w{4}){3}-\w{12}")


def has_backslashes(name: str) -> bool:
    return bool(_MARKED.match(name))


def options_for(name: str, options: FormatOptions) -> FormatOptions:
    """The options for reading this file. In Spark's files, a backslash escapes a quote."""
    if has_backslashes(name) and not options.escape:
        return options.model_copy(update={"escape": "\\"})
    return options


def has_doubtful_nulls(name: str, options: FormatOptions) -> bool:
    """Whether two quotes may be null or empty text: Spark before 3.3 wrote both that way."""
    is_sparks = has_backslashes(name) and bool(_SPARKS_OWN.search(name))
    return is_sparks and "null_value" not in options.model_fields_set


def title_of(start: str, delimiter: str, names: Sequence[str]) -> str:
    """Returns the title lines above the header, if there are any.

    They have one cell each, and are followed by a blank row or by a header with a name from
    `schema`.
    """
    marks, end = regex.escape(delimiter or DELIMITERS), r"(?>\r\n?|\n)"
    cell, blank = rf'(?>"(?:[^"\r\n]|"")++"|[^{marks}"\r\n]++)', rf"[{marks} ]*+{end}"
    lines = rf"(?:{cell}?{blank}){{1,20}}"
    table = rf"(?={cell}[{marks}]{cell}[^\r\n]*+{end}+\S)"
    known = "|".join(map(regex.escape, names))
    border = rf'(?i:(?="?(?:{known})"?[{marks}]))' if names else rf"(?<={end}{blank})"
    found = regex.match(lines + border + table, start)
    return found[0] if found else ""


def delimiter_of(start: str, options: FormatOptions) -> str:
    """Detects the delimiter that splits the header and each row into the same number of fields."""
    header, *rows = _outlines(start, options)
    found = sorted(filter(header.count, DELIMITERS), key=header.count, reverse=True)
    steady = [d for d in found if all(row.count(d) == header.count(d) for row in rows)]
    if len(steady) > 1:
        raise GraphferryError(
            f"Both {steady[0]!r} and {steady[1]!r} split the rows. Set delimiter."
        )
    for other in () if found else DELIMITERS[1:]:
        if rows and 2 * sum(other in row for row in rows) > len(rows):
            raise GraphferryError(
                f"The rows have {other!r} in them, and the header has not. {ABOVE_THE_HEADER} "
                "If there is just one column, set delimiter to a comma."
            )
    return (steady or found or [","])[0]


def is_spaced(start: str, delimiter: str, options: FormatOptions) -> bool:
    """Whether a space follows each delimiter of the header."""
    _, *names = _outlines(start, options)[0].split(delimiter)
    # Names that are padded on both sides say nothing of the values.
    return bool(names) and all(name.startswith(" ") and not name.endswith(" ") for name in names)


def _outlines(start: str, options: FormatOptions) -> list[str]:
    """The first rows, with a letter in place of each quoted field."""
    if quote := regex.escape(options.quote):
        start = regex.sub(f"{quote}{inside_quotes(options)}{quote}?", "x", start)
    return [line for line in regex.split("[\r\n]", start) if line.strip()][:50] or [""]
