"""Reads a workbook's cells a row at a time, each as text and a type.

openpyxl reads the list of sheets and the styles. Its reader of cells gives wrong values: it drops
x005F_ from any text, leaves _x000D_ for a carriage return, and takes a formula that has no result
for an empty cell. Calamine takes that formula, and an error, for empty text.
"""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from functools import lru_cache
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse
from zipfile import BadZipFile
from zlib import error as ZlibError  # noqa: N812

import pyarrow as pa
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles import numbers
from openpyxl.styles.stylesheet import Stylesheet
from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries
from openpyxl.utils.datetime import from_excel
from openpyxl.xml.constants import ARC_STYLE, SHARED_STRINGS, SHEET_MAIN_NS

from graph_core import scratch
from graph_core.errors import GraphferryError
from graphferry.migrations.formats.xlsx.writing import MAX_DIGITS, NULL_ROW

MAX_CELL_BYTES, MAX_OTHER_BYTES = 4 << 30, 64 << 20
"""Unpacked: of a sheet or of the shared text, and of any other XML part."""
TEXT, WHOLE, NUMBER, FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
DAY, MOMENT, TIME = pa.date32(), pa.timestamp("us"), pa.time64("us")
_NS = f"{{{SHEET_MAIN_NS}}}"
_ESCAPE = re.compile(r"_x(?![Dd][89A-Fa-f])([0-9A-Fa-f]{4})_")
_LONG = re.compile(r"-?[1-9][0-9]{15,99}")
_TOTAL = re.compile(r"SUM\(\$?([A-Z]+)\$?\d+:\$?\1\$?\d+\)|SUBTOTAL\(.*")
_DAMAGE = (BadZipFile, ZlibError, ParseError, LookupError, TypeError, NotImplementedError)


class Cell(NamedTuple):
    kind: pa.DataType
    text: str


class Row(NamedTuple):
    number: int
    cells: dict[int, Cell]
    """By column, from 1. It is empty only in a row of nulls that graphferry wrote."""


@contextmanager
def opened(stream: IO[bytes]) -> Iterator["Workbook"]:
    try:
        with closing(scratch.database("create table strings (text)")) as strings:
            yield Workbook(stream, strings)
    except _DAMAGE:
        raise GraphferryError(
            "It is not an .xlsx workbook, or it is damaged or has a password. Save it again as an "
            "Excel Workbook, with no password."
        ) from None


class Workbook:
    """An open workbook. The text that its cells share is kept on disk."""

    def __init__(self, stream: IO[bytes], strings: Any) -> None:
        reader = ExcelReader(stream, keep_links=False)
        self._archive = archive = reader.archive
        for part in archive.infolist():
            has_cells = re.search(r"worksheets/[^/]*$|sharedStrings|calcChain|pivot", part.filename)
            most = MAX_CELL_BYTES if has_cells else MAX_OTHER_BYTES
            if part.file_size > most and part.filename.endswith((".xml", ".rels")):
                raise GraphferryError(f"{part.filename} is over the limit of {most >> 20:,} MiB.")
        reader.read_manifest()
        reader.read_workbook()
        sheets = [s for s in reader.parser.find_sheets() if s[1].Type.endswith("/worksheet")]
        self._epoch, self._formats = reader.wb.epoch, self._number_formats()
        self.sheets: dict[str, str] = {sheet.name: part.target for sheet, part in sheets}
        self.visible = [sheet.name for sheet, _ in sheets if sheet.state == "visible"]
        if shared := reader.package.find(SHARED_STRINGS):
            texts = map(_text_of, self._elements(shared.PartName[1:], "si"))
            strings.executemany("insert into strings values (?)", zip(texts))
        find = "select text from strings where rowid = ? + 1"
        self._shared = lru_cache(1024)(lambda n: strings.execute(find, [int(n)]).fetchone()[0])

    def _number_formats(self) -> list[str]:
        if ARC_STYLE not in self._archive.namelist():
            return []
        root = fromstring(self._archive.read(ARC_STYLE))
        known = numbers.BUILTIN_FORMATS | Stylesheet.from_tree(root).custom_formats
        # These are dates in East Asian locales, which the library does not list.
        known = dict.fromkeys((*range(27, 37), *range(50, 59)), "yyyy-mm-dd") | known
        styles = root.iterfind(f"{_NS}cellXfs/{_NS}xf")
        return [known.get(int(style.get("numFmtId", 0)), "") for style in styles]

    def _elements(self, part: str, *names: str) -> Iterator[Element]:
        """Yields these elements of a part, and lets go of each."""
        tags, parents = {_NS + name for name in names}, list[Element]()
        with self._archive.open(part) as stream:
            for event, element in iterparse(stream, ("start", "end")):
                if event == "start":
                    parents.append(element)
                elif parents.pop().tag in tags:
                    yield element
                    parents[-1].remove(element)

    def has_cells(self, sheet: str) -> bool:
        return any(map(len, self._elements(self.sheets[sheet], "c")))

    def rows(self, sheet: str, skipped: int, merged: list[str]) -> Iterator[Row]:
        """Yields the rows that are not empty. `merged` gets the lowest range of merged cells."""
        number = 0
        for element in self._elements(self.sheets[sheet], "row", "mergeCell"):
            if cells := element.get("ref"):
                merged[:] = [max([cells, *merged], key=last_row)]
            elif (number := int(element.get("r", number + 1))) > skipped:
                row = Row(number, dict(self._cells(element, number)))
                if row.cells or NULL_ROW in map(self._format_of, element):
                    yield row

    def _format_of(self, cell: Element) -> str:
        style = int(cell.get("s", 0))
        return self._formats[style] if style < len(self._formats) else ""

    def _cells(self, row: Element, number: int) -> Iterator[tuple[int, Cell]]:
        column = 0
        for element in row.iterfind(f"{_NS}c"):
            column = coordinate_to_tuple(place)[1] if (place := element.get("r")) else column + 1
            try:
                if cell := self._cell(element, column):
                    yield column, cell
            except (ValueError, OverflowError) as error:
                raise GraphferryError(
                    f"Cell {get_column_letter(column)}{number}: {error}."
                ) from None

    def _cell(self, element: Element, column: int) -> Cell | None:
        kind, value = element.get("t", "n"), element.findtext(f"{_NS}v")
        if (formula := element.findtext(f"{_NS}f")) is not None:
            if value is None or (not value and kind != "str"):
                raise ValueError("its formula has no result. Open the workbook, and save it")
            if (total := _TOTAL.fullmatch(formula)) and total[1] in (
                None,
                get_column_letter(column),
            ):
                raise ValueError("it totals its column, so its row is not data. Delete the row")
        if kind == "inlineStr":
            return Cell(TEXT, "".join(map(_text_of, element.iterfind(f"{_NS}is"))))
        if not value:
            return None
        if kind == "e":
            raise ValueError(f"it shows the error {value}. Correct it, or clear it")
        if kind == "n":
            return self._number(value, self._format_of(element))
        if kind == "b":
            return Cell(FLAG, "true" if value in ("1", "true") else "false")
        if kind == "d":
            return _moment(datetime.fromisoformat(value), self._format_of(element))
        return Cell(TEXT, self._shared(value) if kind == "s" else _unescaped(value))

    def _number(self, stored: str, number_format: str) -> Cell:
        number = float(stored)
        if (shown_as := _shown_as(number_format)) == "duration":
            return Cell(TEXT, f"PT{round(number * 86_400, 3):.15g}S")
        if shown_as == "date":
            if number < 0:
                raise ValueError("it is formatted as a date, and is below zero")
            return _moment(from_excel(number, self._epoch), number_format)
        if _LONG.fullmatch(stored):  # Programs write ids that a float would round.
            return Cell(WHOLE if abs(int(stored)) < 2**63 else TEXT, stored)
        if not (number.is_integer() and abs(number) < 10**MAX_DIGITS):
            return Cell(NUMBER, repr(number))
        if shown_as == "code":
            return Cell(TEXT, f"{int(number):0{len(number_format)}}")
        return Cell(WHOLE, str(int(number)))


def last_row(cells: str) -> int:
    return int(range_boundaries(cells)[3])


@lru_cache(256)
def _shown_as(number_format: str) -> str:
    """A format of zeros alone keeps the first zeros of a code, such as 00501."""
    if numbers.is_date_format(number_format):
        return "duration" if numbers.is_timedelta_format(number_format) else "date"
    return "code" if re.fullmatch("00+", number_format) else "number"


def _moment(moment: datetime | time, number_format: str) -> Cell:
    if isinstance(moment, time):
        return Cell(TIME, moment.isoformat())
    if moment.time() == time() and "h:" not in number_format.lower():
        return Cell(DAY, moment.date().isoformat())
    return Cell(MOMENT, moment.isoformat())


def _text_of(item: Element) -> str:
    """Joins the runs of a text, without its phonetic guides."""
    runs = (*item.iterfind(f"{_NS}t"), *item.iterfind(f"{_NS}r/{_NS}t"))
    return "".join(_unescaped(run.text or "") for run in runs)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
