"""What a CSV file's name and first lines settle, where the job does not say."""

from collections.abc import Sequence

import regex

from graph_core.errors import GraphferryError
from graphferry.migrations.formats.csv.syntax import ABOVE_THE_HEADER, DELIMITERS, inside_quotes
from graphferry.migrations.formats.options import FormatOptions

BACKSLASH_MARK = ".c000"
"""Spark's CSV files have it in their names, and so do ours if they have Spark's backslashes."""
_MARKED = regex.compile(r"part-.*[-.]c\d{3}\.csv")
_SPARKS_OWN = regex.compile(r"-\w{8}(-\w{4}){3}-\w{12}")


def has_backslashes(name: str) -> bool:
    return bool(_MARKED.match(name))


def options_for(name: str, options: FormatOptions) -> FormatOptions:
    """In Spark's files, a backslash escapes a quote."""
    if has_backslashes(name) and not options.escape:
        return options.model_copy(update={"escape": "\\"})
    return options


def has_doubtful_nulls(name: str, options: FormatOptions) -> bool:
    """Whether two quotes may be null or empty text: Spark before 3.3 wrote both that way."""
    is_sparks = has_backslashes(name) and bool(_SPARKS_OWN.search(name))
    return is_sparks and "null_value" not in options.model_fields_set


def title_of(start: str, delimiter: str, names: Sequence[str]) -> str:
    """Lines of one cell each, which a blank row or a name in `schema` parts from a wider table."""
    marks, end = regex.escape(delimiter or DELIMITERS), r"(?>\r\n?|\n)"
    cell, blank = rf'(?>"(?:[^"\r\n]|"")++"|[^{marks}"\r\n]++)', rf"[{marks} ]*+{end}"
    lines = rf"(?:{cell}?{blank}){{1,20}}"
    table = rf"(?={cell}[{marks}]{cell}[^\r\n]*+{end}+\S)"
    known = "|".join(map(regex.escape, names))
    border = rf'(?i:(?="?(?:{known})"?[{marks}]))' if names else rf"(?<={end}{blank})"
    found = regex.match(lines + border + table, start)
    return found[0] if found else ""


def delimiter_of(start: str, options: FormatOptions) -> str:
    """The one that splits the header, and each row after it alike."""
    header, *rows = _outlines(start, options)
    found = sorted(filter(header.count, DELIMITERS), key=header.count, reverse=True)
    steady = [d for d in found if all(row.count(d) == header.count(d) for row in rows)]
    if len(steady) > 1:
        raise GraphferryError(f"Both {steady[0]!r} and {steady[1]!r} fit. Set delimiter.")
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
